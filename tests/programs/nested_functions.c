/* Assembly may define one function within another. */
__asm__(".text\n"
        ".type outer, %function\n"
        ".type inner, %function\n"
        "outer: nop; nop\n"
        "inner: nop\n"
        ".size inner, . - inner\n"
        "nop; ret\n"
        ".size outer, . - outer\n");

int main(void)
{
    return 0;
}
