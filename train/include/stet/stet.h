// All of stet. A program that only runs integer models needs just stet/runtime.h.
#ifndef STET_STET_H
#define STET_STET_H

#include <stet/checkpoint.h>
#include <stet/diagnose.h>
#include <stet/export.h>
#include <stet/export_onnx.h>
#include <stet/files.h>
#include <stet/fit.h>
#include <stet/networks.h>
#include <stet/nn.h>
#include <stet/nn_gru.h>
#include <stet/onnx.h>
#include <stet/parallel.h>
#include <stet/peak.h>
#include <stet/plot.h>
#include <stet/print.h>
#include <stet/progress.h>
#include <stet/qat.h>
#include <stet/report.h>
#include <stet/requantize.h>

#endif
