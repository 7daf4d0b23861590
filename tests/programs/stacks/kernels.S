/* Assembly without unwind rules, or with wrong ones. Each function counts its argument down. */
#define BEGIN(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

    .text
#if defined(__x86_64__)
#define COUNT 1: dec %rdi; jnz 1b

BEGIN(pushes)
    push %rbx; push %rbp; sub $40, %rsp
    /* A decoy: the address after a call, where an empty frame would have its own. */
    lea decoy(%rip), %rbp; mov %rbp, (%rsp)
    COUNT
    add $40, %rsp; pop %rbp; pop %rbx
    ret
END(pushes)

BEGIN(aligns)
    push %rbx; mov %rsp, %rbx; sub $256, %rsp; and $-64, %rsp
    COUNT
    mov %rbx, %rsp; pop %rbx
    ret
END(aligns)

BEGIN(spills)
    mov %rsp, %rax; sub $256, %rsp; and $-64, %rsp; mov %rax, 32(%rsp)
    xor %eax, %eax
    COUNT
    mov 32(%rsp), %rsp
    ret
END(spills)

BEGIN(calls)
    push %r12
    call pushes
decoy:
    pop %r12
    ret
END(calls)

BEGIN(blank)
    .cfi_startproc
    push %rbx; push $0; push $0
    COUNT
    add $16, %rsp; pop %rbx
    ret
    .cfi_endproc
END(blank)

BEGIN(half_told)
    .cfi_startproc
    push %rbx; .cfi_adjust_cfa_offset 8
    push $0; push $0
    COUNT
    add $16, %rsp; pop %rbx; .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
END(half_told)

/* Its frame has a size that only a register knows, by a sum that no unwinder follows. */
BEGIN(obscure)
    mov $6, %ecx; shl $3, %rcx; sub %rcx, %rsp
    movq $0, (%rsp); movq $0, 8(%rsp); movq $0, 16(%rsp)
    movq $0, 24(%rsp); movq $0, 32(%rsp); movq $0, 40(%rsp)
    COUNT
    add %rcx, %rsp
    ret
END(obscure)

/* start_fiber(top, function) calls the function on that stack, from a stub that cannot return. */
BEGIN(start_fiber)
    mov %rdi, %rsp; xor %ebp, %ebp
    call *%rsi
    ud2
END(start_fiber)

/* jump_to_fiber(top, function, link) enters it as if it had been called from `link`. */
BEGIN(jump_to_fiber)
    mov %rdi, %rsp; xor %ebp, %ebp
    push %rdx
    jmp *%rsi
END(jump_to_fiber)
#else
#define COUNT 1: subs x0, x0, 1; b.ne 1b

BEGIN(pushes)
    stp x19, x30, [sp, -16]!; sub sp, sp, 48
    adr x30, decoy
    COUNT
    add sp, sp, 48; ldp x19, x30, [sp], 16
    ret
END(pushes)

BEGIN(aligns)
    str x19, [sp, -16]!; mov x19, sp; sub x1, sp, 256; and sp, x1, -64
    COUNT
    mov sp, x19; ldr x19, [sp], 16
    ret
END(aligns)

BEGIN(spills)
    mov x2, sp; sub x1, sp, 256; and sp, x1, -64; str x2, [sp, 32]
    mov x2, 0
    COUNT
    ldr x2, [sp, 32]; mov sp, x2
    ret
END(spills)

BEGIN(calls)
    str x30, [sp, -16]!
    bl pushes
decoy:
    ldr x30, [sp], 16
    ret
END(calls)

BEGIN(blank)
    .cfi_startproc
    str x30, [sp, -32]!
    mov x30, 0
    COUNT
    ldr x30, [sp], 32
    ret
    .cfi_endproc
END(blank)

BEGIN(half_told)
    .cfi_startproc
    str x30, [sp, -16]!; .cfi_adjust_cfa_offset 16; .cfi_offset 30, -16
    stp xzr, xzr, [sp, -16]!
    COUNT
    add sp, sp, 16; ldr x30, [sp], 16; .cfi_adjust_cfa_offset -16; .cfi_restore 30
    ret
    .cfi_endproc
END(half_told)

BEGIN(obscure)
    mov x1, 6; lsl x1, x1, 3; sub sp, sp, x1
    stp xzr, xzr, [sp]; stp xzr, xzr, [sp, 16]; stp xzr, xzr, [sp, 32]
    COUNT
    add sp, sp, x1
    ret
END(obscure)

BEGIN(start_fiber)
    mov sp, x0; mov x29, 0; mov x30, 0
    blr x1
    brk 0
END(start_fiber)

BEGIN(jump_to_fiber)
    mov sp, x0; mov x29, 0; mov x30, x2
    br x1
END(jump_to_fiber)
#endif

    .section .note.GNU-stack, "", %progbits
