/* A table as Go 1.RELEASE writes it: main.outer, into whose middle main.inner is inlined. */
#if RELEASE == 16
#define INDEX_WORD .quad
#define ADDRESS(label) label
#else
#define INDEX_WORD .long
#define ADDRESS(label) label - .Ltext
#endif

    .text
    .globl _start
.Ltext:
_start:
    .fill 16, 1, 0
.Louter:
    .fill 32, 1, 0
.Lend:

    .section .gopclntab, "aw"
    .balign 8
.Ltable:
#if RELEASE == 16
    .long 0xfffffffa
#elif RELEASE == 18
    .long 0xfffffff0
#else
    .long 0xfffffff1
#endif
    .byte 0, 0, 1, 8
    .quad 1, 2
#if RELEASE >= 26
    .quad 0
#elif RELEASE >= 18
    .quad .Ltext
#endif
    .quad .Lnames - .Ltable, .Lunit - .Ltable, .Lfiles - .Ltable, .Lvalues - .Ltable
    .quad .Lindex - .Ltable
.Lnames:
    .asciz "main.outer"
.Linner_name:
    .asciz "main.inner"
.Lunit:
    .long -1, 0, .Linner_file - .Lfiles
.Lfiles:
    .asciz "/src/outer.go"
.Linner_file:
    .asciz "/src/inner.go"
.Lvalues:
    .byte 0
.Lframe_sizes: /* 0, then 16; the last eight bytes are padding */
    .byte 2, 4, 32, 20, 0
.Lfile_numbers: /* 0, 1, 0 */
    .byte 2, 8, 2, 8, 1, 8, 0
.Llines: /* 10, 12, 201, 13 */
    .byte 22, 4, 4, 4, 0xfa, 2, 8, 0xf7, 2, 8, 0
.Lcall_numbers: /* -1, 0, -1 */
    .byte 0, 8, 2, 8, 1, 8, 0
    .balign 8
.Lindex:
    INDEX_WORD ADDRESS(.Louter), .Lfunction - .Lindex, ADDRESS(.Lend)
.Lfunction:
    INDEX_WORD ADDRESS(.Louter)
    .long 0, 0, 0, .Lframe_sizes - .Lvalues, .Lfile_numbers - .Lvalues, .Llines - .Lvalues, 3, 1
#if RELEASE >= 20
    .long 9
#endif
    .byte 0, 0, 0, 4
    .long 0, 0, .Lcall_numbers - .Lvalues
#if RELEASE == 16
    .balign 8
    .quad 0, 0, 0, .Lcalls
#else
    .long -1, -1, -1, .Lcalls - .Lfunction_data
#endif
.Lfunction_data:
    .quad 0
.Lcalls:
#if RELEASE >= 20
    .long 0, .Linner_name - .Lnames, 4, 200
#else
    .long 0xffff, 0, 12, .Linner_name - .Lnames, 4
#endif

    .section .noptrdata, "aw"
    .balign 8
    .quad .Ltable, 0 /* not the module data */
    .quad .Ltable, .Lnames
    .fill 20, 8, 0
    .quad .Ltext
#if RELEASE >= 20
    .fill 17, 8, 0
#else
    .fill 15, 8, 0
#endif
    .quad .Lfunction_data
