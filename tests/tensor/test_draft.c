#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stet/files.h>

#include "support/scratch.h"

static bool write_text(stet_context *cx, const char *path, const char *text) {
    stet_draft draft;
    if (!stet_draft_open(&draft, cx, path)) return false;
    (void)fputs(text, draft.stream);
    return stet_draft_commit(&draft);
}

static void the_old_file_stays_until_the_commit(void **state) {
    write_scratch("file", "old", 3);
    stet_draft draft;
    assert_true(stet_draft_open(&draft, *state, "file"));
    assert_true(fputs("new", draft.stream) >= 0 && fflush(draft.stream) == 0);
    assert_string_equal(read_scratch(*state, "file").bytes, "old");
    assert_true(stet_draft_commit(&draft));
    assert_string_equal(read_scratch(*state, "file").bytes, "new");
    assert_int_equal(scratch_entries(), 1);
}

static void a_failed_context_discards_the_draft(void **state) {
    write_scratch("file", "old", 3);
    stet_draft draft;
    assert_true(stet_draft_open(&draft, *state, "file"));
    stet_fail(*state, "the writer gave up");
    assert_false(stet_draft_commit(&draft));
    assert_error(*state, "the writer gave up");
    assert_string_equal(read_scratch(*state, "file").bytes, "old");
    assert_int_equal(scratch_entries(), 1);
}

// A limit on the size of files stands in for a full disk.
static void a_write_that_fails_leaves_the_old_file(void **state) {
    write_scratch("file", "old", 3);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
    bool written = write_text(*state, "file", "more than four bytes");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_false(written);
    assert_error(*state, "file: cannot be written: File too large");
    assert_string_equal(read_scratch(*state, "file").bytes, "old");
    assert_int_equal(scratch_entries(), 1);
}

static void links_and_permissions_survive(void **state) {
    write_scratch("file", "old", 3);
    assert_true(chmod("file", 0640) == 0 && symlink("file", "link") == 0);
    assert_true(write_text(*state, "link", "new"));
    struct stat status;
    assert_true(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    assert_true(stat("file", &status) == 0 && (status.st_mode & 0777) == 0640);
    assert_string_equal(read_scratch(*state, "file").bytes, "new");
}

static void bad_paths_are_named(void **state) {
    assert_false(write_text(*state, "nowhere/file", ""));
    assert_error(*state, "nowhere/file: cannot be written: No such file");
    assert_false(write_text(*state, ".", ""));
    assert_error(*state, "Is a directory");
    assert_false(write_text(*state, "", ""));
    assert_error(*state, "without a path");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_old_file_stays_until_the_commit),
        SCRATCH_TEST(a_failed_context_discards_the_draft),
        SCRATCH_TEST(a_write_that_fails_leaves_the_old_file),
        SCRATCH_TEST(links_and_permissions_survive),
        SCRATCH_TEST(bad_paths_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
