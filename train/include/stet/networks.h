// The reference networks. resnet8, dscnn, mobilenet and autoencoder have the shapes of MLPerf Tiny's models.
// compact is the most accurate for its size on small images.
#ifndef STET_NETWORKS_H
#define STET_NETWORKS_H

#include <stet/model.h>

STET_BEGIN_DECLARATIONS

// The defaults are the network's standard sizes.
typedef struct {
    stet_shape input; // of one sample. An image is [height, width] or [height, width, channels].
    int outputs;
} stet_network_sizes;

// "mlp", "cnn", "gru", "resnet8", "dscnn", "mobilenet", "autoencoder" or "compact", freshly initialised.
stet_model *stet_network(stet_context *cx, const char *name, stet_network_sizes sizes);
// A network's standard sizes; zeros if there is none of that name.
stet_network_sizes stet_network_standard_sizes(const char *name);
// The names, for an index from 0; NULL past the last.
const char *stet_network_name(int index);

STET_END_DECLARATIONS

#endif
