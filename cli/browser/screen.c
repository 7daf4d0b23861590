#include "cli/browser/screen.h"

#include "cli/command.h"
#include "cli/terminal/capable.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <termcap.h>
#include <termios.h>
#include <wchar.h>

#define CONTROL(letter) ((letter) - '@')

enum {
    ESCAPE_DELAY_MS = 25,
    FIRST_TINT_PAIR = 16,
};

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                    SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                    SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};

static struct {
    SCREEN *curses;
    FILE *keyboard;
    bool is_colored;
    struct termios modes;
    char farewell[256]; /* what undoes the rest */
    size_t farewell_size;
    struct sigaction earlier[ARRAY_COUNT(fatal_signals)];
} terminal;

static bool refuse(struct error *error)
{
    return error_advise(error, "'tracer report' prints the same tables as text");
}

bool screen_check(struct error *error)
{
    if (!isatty(STDOUT_FILENO))
        error_set(error, ERROR_UNSUPPORTED, "the browser needs a terminal as its output");
    else if (!is_capable_terminal(STDOUT_FILENO))
        error_set(error, ERROR_UNSUPPORTED, "the browser needs a terminal that TERM describes");
    else
        return true;
    return refuse(error);
}

/* Safe in a signal handler, as endwin() is not. */
static void restore_abruptly(void)
{
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
    (void)!write(STDOUT_FILENO, terminal.farewell, terminal.farewell_size);
}

static void end_by_signal(int number)
{
    restore_abruptly();
    for (size_t i = 0; i < ARRAY_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &terminal.earlier[i], NULL);
    raise(number);
}

static void end_out_of_memory(void)
{
    if (terminal.curses)
        restore_abruptly();
    fputs("tracer: out of memory\n", stderr);
    _exit(EXIT_FAILED);
}

/* Before ncurses starts, so that it leaves these signals alone. */
static void prepare_for_the_worst(void)
{
    tcgetattr(STDOUT_FILENO, &terminal.modes);
    for (size_t i = 0; i < ARRAY_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &terminal.earlier[i]);
        if (terminal.earlier[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = end_by_signal}, NULL);
    }
    memory_on_exhaustion(end_out_of_memory);
}

static int add_to_farewell(int character)
{
    if (terminal.farewell_size < sizeof terminal.farewell)
        terminal.farewell[terminal.farewell_size++] = (char)character;
    return character;
}

static void choose_colors(void)
{
    static const short styles[] = {[STYLE_HOT] = COLOR_RED,
                                   [STYLE_WARM] = COLOR_YELLOW,
                                   [STYLE_GOOD] = COLOR_GREEN,
                                   [STYLE_SOURCE] = COLOR_CYAN};
    static const struct {
        short of_8, of_256;
    } tints[TINTS] = {[TINT_NATIVE] = {COLOR_YELLOW, 215},
                      [TINT_LANGUAGE] = {COLOR_GREEN, 150},
                      [TINT_LIBRARY] = {COLOR_CYAN, 223},
                      [TINT_KERNEL] = {COLOR_RED, 174},
                      [TINT_MARKER] = {COLOR_WHITE, 250}};
    terminal.is_colored = color_is_on() && has_colors() && start_color() == OK;
    if (!terminal.is_colored)
        return;
    const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (int style = STYLE_HOT; style <= STYLE_SOURCE; style++)
        init_pair((short)style, styles[style], background);
    for (int tint = TINT_NATIVE; tint < TINTS; tint++)
        init_pair((short)(FIRST_TINT_PAIR + tint), COLORS >= 256 ? 16 : COLOR_BLACK,
                  (short)(COLORS >= 256 ? tints[tint].of_256 : tints[tint].of_8));
}

bool screen_open(struct error *error)
{
    /* The recording may have come through standard input. */
    terminal.keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!terminal.keyboard)
        return error_set(error, ERROR_UNSUPPORTED, "the browser needs a keyboard") || refuse(error);
    setlocale(LC_CTYPE, "");
    /* With these, ncurses would take no notice of a new size. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    prepare_for_the_worst();
    terminal.curses = newterm(NULL, stdout, terminal.keyboard);
    if (!terminal.curses || !tigetstr("cup")) {
        screen_close();
        return error_set(error, ERROR_UNSUPPORTED,
                         "this machine cannot draw on a terminal of type '%s'; try TERM=xterm",
                         getenv("TERM")) ||
               refuse(error);
    }
    static const char *const undoings[] = {"sgr0", "op", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < ARRAY_COUNT(undoings); i++)
        tputs(tigetstr(undoings[i]), 1, add_to_farewell);
    raw();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    choose_colors();
    return true;
}

void screen_close(void)
{
    if (terminal.curses) {
        endwin();
        delscreen(terminal.curses);
    }
    terminal.curses = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &terminal.earlier[i], NULL);
    if (terminal.keyboard != stdin)
        fclose(terminal.keyboard);
}

struct area screen_start(void)
{
    erase();
    return (struct area){0, (size_t)LINES, (size_t)COLS};
}

void screen_show(void)
{
    refresh();
}

bool screen_has_unicode(void)
{
    return text_equal(nl_langinfo(CODESET), "UTF-8");
}

static void take_ink(struct ink ink)
{
    const bool is_plain = !terminal.is_colored || ink.is_selected;
    const int pair = is_plain                 ? 0
                     : ink.tint               ? FIRST_TINT_PAIR + (int)ink.tint
                     : ink.style >= STYLE_HOT ? (int)ink.style
                                              : 0;
    attr_set((ink.is_selected ? A_REVERSE : 0) | (ink.is_found ? A_BOLD | A_UNDERLINE : 0) |
                 (ink.style == STYLE_TITLE ? A_BOLD : 0) |
                 (ink.style == STYLE_FAINT && !is_plain ? A_DIM : 0),
             (short)pair, NULL);
}

/* Text must not wrap, whatever the locale makes of its characters. */
size_t screen_put(size_t y, size_t x, size_t width, const char *text, struct ink ink)
{
    const size_t end = MIN_OF(x + width, (size_t)COLS);
    if (y >= (size_t)LINES || x >= end)
        return x;
    AUTO_BUFFER byte_buffer printable = {0};
    text_append_printable(&printable, text);
    take_ink(ink);
    move((int)y, (int)x);
    const size_t start = x;
    for (const char *at = buffer_text(&printable); *at && x < end;) {
        wchar_t character = (wchar_t)utf8_next(&at);
        if (wcwidth(character) < 0 || (wcwidth(character) == 0 && x == start))
            character = L'?';
        if (x + (size_t)wcwidth(character) > end)
            break;
        addnwstr(&character, 1);
        x += (size_t)wcwidth(character);
    }
    return x;
}

size_t screen_fit(size_t y, size_t x, size_t width, const char *text, enum fitting fitting,
                  struct ink ink)
{
    if (width <= 2 * strlen(ELLIPSIS))
        return screen_put(y, x, width, text, ink);
    AUTO_BUFFER byte_buffer fitted = {0};
    append_fitted(&fitted, text, width, fitting);
    return screen_put(y, x, width, buffer_text(&fitted), ink);
}

void screen_fill(size_t y, size_t x, size_t width, struct ink ink)
{
    AUTO_FREE char *blanks = xasprintf("%*s", (int)width, "");
    ink.is_found = false;
    screen_put(y, x, width, blanks, ink);
}

static uint32_t named_key(wint_t code)
{
    static const struct {
        wint_t code;
        uint32_t key;
    } keys[] = {{KEY_UP, PRESSED_UP},
                {KEY_DOWN, PRESSED_DOWN},
                {KEY_LEFT, PRESSED_LEFT},
                {KEY_RIGHT, PRESSED_RIGHT},
                {KEY_PPAGE, PRESSED_PAGE_UP},
                {KEY_NPAGE, PRESSED_PAGE_DOWN},
                {KEY_HOME, PRESSED_HOME},
                {KEY_END, PRESSED_END},
                {KEY_BTAB, PRESSED_BACK_TAB},
                {KEY_ENTER, PRESSED_ENTER},
                {KEY_BACKSPACE, PRESSED_BACKSPACE},
                {KEY_F(1), '?'}};
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        if (keys[i].code == code)
            return keys[i].key;
    return PRESSED_NOTHING;
}

uint32_t screen_read_key(int timeout_ms)
{
    timeout(timeout_ms);
    wint_t code;
    const int kind = get_wch(&code);
    if (kind == ERR)
        return isatty(fileno(terminal.keyboard)) ? PRESSED_NOTHING : TERMINAL_GONE;
    if (kind == KEY_CODE_YES)
        return named_key(code);
    switch (code) {
    case CONTROL('L'):
        clearok(curscr, true);
        return PRESSED_NOTHING;
    case CONTROL('Z'):
        kill(0, SIGTSTP);
        return PRESSED_NOTHING;
    case CONTROL('B'):
        return PRESSED_PAGE_UP;
    case CONTROL('F'):
        return PRESSED_PAGE_DOWN;
    case CONTROL('H'):
    case 0x7f:
        return PRESSED_BACKSPACE;
    default:
        return code;
    }
}
