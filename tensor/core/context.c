#include <stet/context.h>

#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/allocation.h"
#include "core/cpu.h"
#include "kernels/dispatch.h"

#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__
#error "stet's rounding and its checks for NaN do not survive -ffast-math"
#endif

const char *stet_isa_name(stet_isa isa) {
    static const char *const names[STET_ISA_COUNT] = {"best", "scalar", "avx2", "avxvnni", "avx512", "neon"};
    return (unsigned)isa < STET_ISA_COUNT ? names[isa] : "unknown";
}

static bool is_built(stet_isa isa) {
    STET_IF_AVX2(if (isa == STET_ISA_AVX2) return true;)
    STET_IF_AVXVNNI(if (isa == STET_ISA_AVXVNNI) return true;)
    STET_IF_AVX512(if (isa == STET_ISA_AVX512) return true;)
    STET_IF_NEON(if (isa == STET_ISA_NEON) return true;)
    return isa == STET_ISA_SCALAR;
}

bool stet_isa_available(stet_isa isa) {
    return isa == STET_ISA_SCALAR || (is_built(isa) && stet_cpu_runs(isa));
}

static void refuse_isa(stet_context *cx, const char *name) {
    char choices[64] = "";
    int length = 0;
    for (stet_isa isa = STET_ISA_SCALAR; isa < STET_ISA_COUNT; isa++)
        if (stet_isa_available(isa))
            length += snprintf(choices + length, sizeof choices - (size_t)length, "%s%s", length ? ", " : "",
                               stet_isa_name(isa));
    stet_fail(cx, "STET_ISA: no '%s' kernels run on this CPU in this build (these do: %s)", name, choices);
}

static void choose_isa(stet_context *cx, stet_isa asked) {
    const char *name = asked == STET_ISA_BEST ? getenv("STET_ISA") : stet_isa_name(asked);
    bool forced = name && *name;
    for (stet_isa isa = STET_ISA_COUNT - 1; isa >= STET_ISA_SCALAR; isa--) {
        if (forced && strcasecmp(name, stet_isa_name(isa)) != 0) continue;
        if (!stet_isa_available(isa)) continue;
        cx->isa = isa;
        return;
    }
    refuse_isa(cx, name);
}

stet_context *stet_open(stet_options options) {
    stet_context *cx = calloc(1, sizeof *cx);
    if (!cx) return NULL;
    cx->random.state = options.seed;
    cx->temporary.context = cx;
    cx->isa = STET_ISA_SCALAR;
    cx->threads = 1;
    if (options.threads < 0 || options.threads > STET_MAX_THREADS)
        stet_fail(cx, "%d threads were asked for; the limit is %d", options.threads, STET_MAX_THREADS);
    else
        cx->threads = options.threads ? options.threads : omp_get_max_threads();
    choose_isa(cx, options.isa);
    return cx;
}

void stet_close(stet_context *cx) {
    if (!cx) return;
    stet_free_all(cx);
    free(cx);
}

bool stet_failed(const stet_context *cx) { return !cx || cx->error[0]; }

const char *stet_error(const stet_context *cx) { return cx ? cx->error : "out of memory"; }

void stet_clear_error(stet_context *cx) {
    if (cx) cx->error[0] = '\0';
}

bool stet_fail(stet_context *cx, const char *format, ...) {
    if (!cx) return false;
    va_list arguments;
    va_start(arguments, format);
#pragma omp critical(stet_fail)
    if (!cx->error[0]) (void)vsnprintf(cx->error, sizeof cx->error, format, arguments);
    va_end(arguments);
    return false;
}
