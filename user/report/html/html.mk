# SPDX-License-Identifier: BSD-2-Clause
# The compiler does not list the files that the assembler embeds.

$(O)/user/report/html/document.o: $(addprefix user/report/html/,style.css script.js flame.js)
