#include "textflag.h"

// pairOrder makes VPERMW interleave the two halves of a vector.
DATA ·pairOrder+0(SB)/8, $0x0011000100100000
DATA ·pairOrder+8(SB)/8, $0x0013000300120002
DATA ·pairOrder+16(SB)/8, $0x0015000500140004
DATA ·pairOrder+24(SB)/8, $0x0017000700160006
DATA ·pairOrder+32(SB)/8, $0x0019000900180008
DATA ·pairOrder+40(SB)/8, $0x001b000b001a000a
DATA ·pairOrder+48(SB)/8, $0x001d000d001c000c
DATA ·pairOrder+56(SB)/8, $0x001f000f001e000e
GLOBL ·pairOrder(SB), RODATA|NOPTR, $64

// highHalves masks the second bfloat16 of each word.
DATA ·highHalves+0(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+8(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+16(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+24(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+32(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+40(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+48(SB)/8, $0xffff0000ffff0000
DATA ·highHalves+56(SB)/8, $0xffff0000ffff0000
GLOBL ·highHalves(SB), RODATA|NOPTR, $64
