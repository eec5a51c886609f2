// SPDX-License-Identifier: BSD-2-Clause
/* Text and nested messages in a binary export. */
#include "export/packer.h"

#include "base/text.h"

#define REPLACEMENT "\xef\xbf\xbd"

void pack_utf8(struct packer *packer, const char *text, size_t size)
{
	size_t valid_from = 0;

	if (!size)
		return;
	for (size_t i = 0; i < size;) {
		uint8_t byte = (uint8_t)text[i];
		uint32_t code;
		size_t length = byte < 0x80 ? byte != 0 : utf8_decode(text + i, size - i, &code);

		if (length) {
			i += length;
			continue;
		}
		pack_bytes(packer, text + valid_from, i - valid_from);
		pack_bytes(packer, REPLACEMENT, strlen(REPLACEMENT));
		valid_from = ++i;
	}
	pack_bytes(packer, text + valid_from, size - valid_from);
}

void pack_hex(struct packer *packer, const void *data, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		const char pair[] = { digits[bytes[i] >> 4], digits[bytes[i] & 15] };

		pack_bytes(packer, pair, sizeof(pair));
	}
}

/* One byte was left for the length. The rare message that needs more is moved up. */
void proto_end(struct packer *packer, size_t start)
{
	size_t size = packer->out->size - start, extra;
	uint8_t length[VARINT_MAX_BYTES], *body;

	extra = (size_t)(varint_put(length, size) - length) - 1;
	if (!pack_room(packer, extra) || packer->failed)
		return;
	body = packer->out->data + start;
	if (!extra) {
		body[-1] = length[0];
		return;
	}
	memmove(body + extra, body, size);
	memcpy(body - 1, length, extra + 1);
	packer->out->size += extra;
}

void proto_string(struct packer *packer, uint32_t field, const char *text)
{
	size_t start = proto_begin(packer, field);

	pack_utf8(packer, text, strlen(text));
	proto_end(packer, start);
}
