#include "sampler/target/survivors.h"

#include "sampler/kernel.h"

static const uint64_t LONGEST_REST_NS = NS_PER_SECOND;
/* The rest of a pipeline may end a moment after the program, which needs no word. */
static const uint64_t UNANNOUNCED_NS = NS_PER_SECOND / 4;

bool survivors_are_followed(struct survivors *survivors, uint64_t progress)
{
    const uint64_t now_ns = monotonic_ns();
    if (!survivors->orphaned_ns || progress != survivors->progress)
        survivors->active_ns = now_ns;
    survivors->orphaned_ns = survivors->orphaned_ns ?: now_ns;
    survivors->progress = progress;

    if (survivors->program->was_asked_to_stop ||
        signal_watch_asks_to_stop(survivors->program->signals))
        return false;
    if (!survivors->may_rest && now_ns - survivors->active_ns >= LONGEST_REST_NS) {
        notices_add(survivors->notices,
                    "the processes that outlive the program are idle, so recording ends here; "
                    "--duration would follow them for longer");
        return false;
    }
    if (!survivors->was_announced &&
        survivors->active_ns - survivors->orphaned_ns >= UNANNOUNCED_NS) {
        survivors->was_announced = true;
        notices_add(survivors->notices, "the program has ended, but its children work on; "
                                        "recording them too, until Ctrl-C");
    }
    return true;
}
