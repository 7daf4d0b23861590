/* The checksum by which a binary without a build ID is known. */
#include "formats/perf/stamps.h"

#include "core/base/file.h"
#include "tests/support/shell.h"

Test(stamps, a_mapped_file_has_the_checksum_of_its_contents_and_keeps_them)
{
    shell_ok("seq 3000000 > large");
    struct error error;
    AUTO_CLOSE const int fd = file_open_regular("large", &error);
    struct bytes mapping;
    cr_assert(file_map(fd, "large", &mapping, &error));
    cr_assert_gt(mapping.size, 16 * MIB);
    const struct build_id in_pieces = mapped_file_checksum(mapping);
    const struct build_id at_once = file_checksum(mapping);
    cr_assert(build_id_equal(&in_pieces, &at_once));
    file_unmap(&mapping);
}
