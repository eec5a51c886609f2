# SPDX-License-Identifier: BSD-2-Clause
# The compiler does not list the files that the assembler embeds.

$(O)/user/report/html.o: user/report/html.css user/report/html.js
