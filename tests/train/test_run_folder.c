// `stet train` and its folder: kills, stops, full disks, and runs that meet.
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stet/stet.h>

#include "support/program.h"
#include "support/toy_data.h"

#define COMMON "train cnn --data toy --batch 8 --validation 0.2 --shift 1 --weight-bits 4 --threads 1 "
#define TRAIN COMMON "--epochs 2 --qat-epochs 2 "
#define WHOLE "whole/model.safetensors"

#ifdef STET_SANITIZE
enum { MOMENT_STRIDE = 7 }; // a run is ten times as slow
#else
enum { MOMENT_STRIDE = 1 };
#endif

static int count_entries(const char *folder) {
    int count = -2;
    DIR *listing = opendir(folder);
    while (listing && readdir(listing)) count++;
    if (listing) (void)closedir(listing);
    return count;
}

// The later tests use this one's data and model.
static void the_thread_count_changes_no_byte(void **state) {
    assert_int_equal(setenv("PATH", "/nowhere", 1), 0); // so that no time goes to gnuplot
    write_npy_folder("toy", toy_images(*state, 56, 4));
    write_npy_folder("other", toy_images(*state, 56, 4));
    run_stet(TRAIN "--out whole");
    assert_int_equal(count_entries("whole"), 4);
    run_stet(TRAIN "--out threads --threads 3");
    assert_true(same_contents(*state, WHOLE, "threads/model.safetensors"));
    run_stet(TRAIN "--out seed --seed 2");
    assert_false(same_contents(*state, WHOLE, "seed/model.safetensors"));
}

static bool has_ended(pid_t child) {
    siginfo_t ending = {0};
    return waitid(P_PID, (id_t)child, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid != 0;
}

// Starts a run, and returns once it has made or renamed this many files in the folder, or has ended.
static pid_t start_and_watch(const char *line, const char *folder, int events) {
    (void)mkdir(folder, 0777);
    int watch = inotify_init1(IN_CLOEXEC);
    assert_true(watch >= 0 && inotify_add_watch(watch, folder, IN_CREATE | IN_MOVED_TO) >= 0);
    pid_t child = start_stet(line);
    while (events > 0 && !has_ended(child)) {
        _Alignas(struct inotify_event) char bytes[4096];
        ssize_t size =
            poll(&(struct pollfd){watch, POLLIN, 0}, 1, 10) > 0 ? read(watch, bytes, sizeof bytes) : 0;
        for (ssize_t at = 0; at < size; events--)
            at += (ssize_t)(sizeof(struct inotify_event) + ((struct inotify_event *)(bytes + at))->len);
    }
    (void)close(watch);
    return child;
}

// A run makes a probe, and then a draft and a rename for each of four checkpoints and three other files. So a
// signal after an even number of those comes while a file is written, and one after an odd number between
// files.
static void a_killed_run_resumes_to_the_same_bytes(void **state) {
    stet_context *cx = *state;
    stet_arena texts = {.context = cx};
    const int signals[] = {SIGKILL, SIGINT, SIGKILL, SIGTERM, SIGKILL};
    int cut_short = 0;
    for (int moment = 0; moment < 30; moment += MOMENT_STRIDE) {
        const char *folder = stet_arena_print(&texts, "killed-%d", moment),
                   *model = stet_arena_print(&texts, "%s/model.safetensors", folder);
        const char *line = stet_arena_print(&texts, TRAIN "--resume --out %s", folder);
        int signal = moment < 15 ? SIGKILL : signals[moment % 5];
        pid_t child = start_and_watch(line, folder, moment % 15);
        if (moment >= 15) (void)usleep((useconds_t)stet_random_below(&cx->random, 1500));
        assert_int_equal(kill(child, signal), 0);
        int status = wait_for_program(child);
        assert_true(status == 0 || status == -signal || (status == 1 && strstr(program_errors, "--resume")));
        cut_short += status != 0;
        if (access(model, F_OK) == 0) assert_true(same_contents(cx, WHOLE, model));
        run_stet(line);
        assert_true(same_contents(cx, WHOLE, model));
        assert_int_equal(count_entries(folder), 4);
    }
    assert_true(cut_short > 0);
}

static void a_second_run_is_refused_and_a_stop_saves_the_first(void **state) {
    (void)state;
    pid_t first = start_and_watch(COMMON "--epochs 100000 --out busy", "busy", 3);
    assert_int_equal(kill(first, SIGSTOP), 0);
    int status = wait_for_program(start_stet(TRAIN "--out busy"));
    bool refused = strstr(program_errors, "another run is writing in 'busy'");
    assert_true(kill(first, SIGTERM) == 0 && kill(first, SIGCONT) == 0);
    assert_int_equal(wait_for_program(first), 1);
    assert_true(status == 1 && refused);
    assert_int_equal(count_entries("busy"), 2); // the checkpoint and the metrics

    run_stet(TRAIN "--out busy");
    assert_int_equal(count_entries("busy/earlier-1"), 2);
}

static void resuming_another_run_is_refused(void **state) {
    const char *const cases[][2] = {
        {TRAIN "--out whole --resume --data other", "data was 40 samples with checksum"},
        {TRAIN "--out whole --resume --seed 2", "--seed was 1 and is now 2"},
        {TRAIN "--out whole --resume --epochs 3 --scales pow2",
         "--epochs was 2 and is now 3; --scales was any and is now pow2"},
        {TRAIN "--out whole --resume --flip", "--flip was unset and is now on"},
        {TRAIN "--out whole --resume --layer-bits linear_1=2", "--layer-bits"},
        {"train mlp --data toy --out whole --resume", "graph is not the same"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) stet_refuses(cases[i][0], 1, cases[i][1]);
    assert_true(count_entries("whole") == 4 && same_contents(*state, WHOLE, "threads/model.safetensors"));
}

static void a_float_run_starts_several_qat_runs(void **state) {
    run_stet(TRAIN "--out eight --weight-bits 8");
    run_stet(COMMON "--qat-epochs 2 --from eight/checkpoint.safetensors --out four");
    assert_null(strstr(program_errors, "float epoch"));
    assert_true(same_contents(*state, WHOLE, "four/model.safetensors"));
    run_stet(COMMON "--qat-epochs 2 --from four --out four --weight-bits 8");
    assert_true(same_contents(*state, "eight/model.safetensors", "four/model.safetensors"));
    stet_refuses(COMMON "--from eight/checkpoint.safetensors --seed 2", 1, "Give --seed 1");
    stet_refuses(COMMON "--from " WHOLE, 1, "not 'stet-checkpoint'");
}

static void no_run_is_overwritten(void **state) {
    for (int i = 0; i < 2; i++) run_stet(TRAIN);
    assert_non_null(strstr(program_output, "out/cnn-2/model.safetensors"));
    run_stet(TRAIN "--resume");
    assert_non_null(strstr(program_output, "out/cnn-2/model.safetensors"));
    for (int i = 0; i < 2; i++) run_stet(TRAIN "--seed 2 --out out/cnn");
    assert_true(same_contents(*state, WHOLE, "out/cnn/earlier-1/model.safetensors"));
    assert_true(same_contents(*state, "seed/model.safetensors", "out/cnn/model.safetensors"));
    assert_true(count_entries("out/cnn/earlier-1") == 4 && count_entries("out/cnn/earlier-2") == 4);
}

static void run_with_room_for(rlim_t bytes, const char *line) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max}), 0);
    pid_t child = start_stet(line);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(wait_for_program(child), 1);
    assert_non_null(strstr(program_errors, "checkpoint.safetensors: cannot be written"));
}

static void a_failed_run_leaves_the_last_good_files(void **state) {
    run_with_room_for(10000, TRAIN "--seed 2 --out threads");
    stet_refuses(TRAIN "--lr 1e30 --out threads", 1, "diverged");
    assert_true(count_entries("threads") == 4 && same_contents(*state, WHOLE, "threads/model.safetensors"));

    // A finished checkpoint holds the weights twice. With the best epoch's and the optimiser's, it holds them
    // four times in float training and five times in QAT.
    run_with_room_for(read_scratch(*state, "whole/checkpoint.safetensors").size * 17 / 8, TRAIN "--out full");
    assert_non_null(strstr(program_errors, "qat   epoch 1"));
    run_stet(TRAIN "--out full --resume");
    assert_true(count_entries("full") == 4 && same_contents(*state, WHOLE, "full/model.safetensors"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_thread_count_changes_no_byte),
        CONTEXT_TEST(a_killed_run_resumes_to_the_same_bytes),
        cmocka_unit_test(a_second_run_is_refused_and_a_stop_saves_the_first),
        CONTEXT_TEST(resuming_another_run_is_refused),
        CONTEXT_TEST(a_float_run_starts_several_qat_runs),
        CONTEXT_TEST(no_run_is_overwritten),
        CONTEXT_TEST(a_failed_run_leaves_the_last_good_files),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
