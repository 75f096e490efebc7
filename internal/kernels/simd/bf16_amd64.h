// Go's assembler lacks the AVX512_BF16 instructions. These macros take register
// numbers in Go's order, destination last, and emit the 512-bit register forms.

#define EVEX(prefix, opcode, rm, v, r) \
	BYTE $0x62; \
	BYTE $(0xf2 ^ ((r&8)<<4) ^ ((rm&24)<<2) ^ (r&16)); \
	BYTE $((0x7c|prefix) ^ ((v&15)<<3)); \
	BYTE $(0x48 ^ ((v&16)>>1)); \
	BYTE $opcode; \
	BYTE $(0xc0 | ((r&7)<<3) | (rm&7))

#define VDPBF16PS(x, y, sum) EVEX(2, 0x52, x, y, sum)
#define VCVTNEPS2BF16(from, to) EVEX(2, 0x72, from, 0, to)
#define VCVTNE2PS2BF16(low, high, to) EVEX(3, 0x72, low, high, to)
