// Go's assembler lacks these NEON instructions. The macros take register numbers
// in Go's order, destination last, and emit the forms for four 32-bit lanes.

#define VECTOR(opcode, m, n, d) WORD $(opcode | (m<<16) | (n<<5) | d)

#define VFADD(m, n, d) VECTOR(0x4e20d400, m, n, d)
#define VFSUB(m, n, d) VECTOR(0x4ea0d400, m, n, d)
#define VFMUL(m, n, d) VECTOR(0x6e20dc00, m, n, d)
#define VFDIV(m, n, d) VECTOR(0x6e20fc00, m, n, d)
#define VFMAX(m, n, d) VECTOR(0x4e20f400, m, n, d)
#define VFMIN(m, n, d) VECTOR(0x4ea0f400, m, n, d)
#define VFCMGE(m, n, d) VECTOR(0x6e20e400, m, n, d)
#define VMUL(m, n, d) VECTOR(0x4ea09c00, m, n, d)
#define VFSQRT(n, d) VECTOR(0x6ea1f800, 0, n, d)
#define VNOT(n, d) VECTOR(0x6e205800, 0, n, d)

// These multiply every lane of n by the first lane of m.
#define VFMLA_ELEMENT(m, n, d) VECTOR(0x4f801000, m, n, d)
#define VFMLS_ELEMENT(m, n, d) VECTOR(0x4f805000, m, n, d)
