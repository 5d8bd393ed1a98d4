// From a file to ONNX's messages. protobuf-c recurses and allocates as the bytes tell it to, and skips fields
// that its schema lacks, so one pass over the wire format checks them first.
#include "onnx/importer.h"

#include "files/source.h"

enum { MOST_DEPTH = 32, MOST_FIELDS = 1 << 22, LONGEST_NAME = 1 << 16, NEWEST_IR_VERSION = 13 };

typedef struct {
    const uint8_t *at, *end;
} wire;

// Fields that ONNX has gained since IR version 8, the oldest schema that stet builds with, and that leave a
// result as it is: notes, placement on devices, and parts of functions, whose calls are refused.
static const struct {
    const ProtobufCMessageDescriptor *message;
    unsigned first, last;
} harmless_fields[] = {
    {&onnx__model_proto__descriptor, 26, 26},  {&onnx__graph_proto__descriptor, 16, 16},
    {&onnx__node_proto__descriptor, 8, 10},    {&onnx__value_info_proto__descriptor, 4, 4},
    {&onnx__tensor_proto__descriptor, 16, 16}, {&onnx__function_proto__descriptor, 11, 14},
};

static bool is_harmless(const ProtobufCMessageDescriptor *message, uint64_t number) {
    for (size_t i = 0; i < sizeof harmless_fields / sizeof *harmless_fields; i++)
        if (harmless_fields[i].message == message)
            return number >= harmless_fields[i].first && number <= harmless_fields[i].last;
    return false;
}

static bool is_name(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_STRING &&
           (strcmp(field->name, "name") == 0 || strcmp(field->name, "output") == 0);
}

static _Noreturn void refuse_as_damaged(importer *im) {
    stet_onnx_refuse(im, "it is not an ONNX file, or it is damaged or cut short");
}

static uint64_t read_varint(importer *im, wire *bytes) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        uint8_t byte = *bytes->at++;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return number;
    }
    refuse_as_damaged(im);
}

// Steps over a field's contents, and returns them.
static wire read_contents(importer *im, wire *bytes, uint64_t type) {
    uint64_t length = 0;
    if (type == PROTOBUF_C_WIRE_TYPE_VARINT)
        read_varint(im, bytes);
    else if (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        length = read_varint(im, bytes);
    else if (type == PROTOBUF_C_WIRE_TYPE_32BIT || type == PROTOBUF_C_WIRE_TYPE_64BIT)
        length = type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    else
        refuse_as_damaged(im);
    if (length > (uint64_t)(bytes->end - bytes->at)) refuse_as_damaged(im);
    bytes->at += length;
    return (wire){bytes->at - length, bytes->at};
}

typedef struct {
    int64_t fields;
    const ProtobufCMessageDescriptor *stranger_in; // the first field that stet does not know
    uint64_t stranger;
} findings;

static void scan(importer *im, wire bytes, const ProtobufCMessageDescriptor *message, int depth,
                 findings *found) {
    if (depth > MOST_DEPTH)
        stet_onnx_refuse(im, "its graphs or types nest deeper than the limit of %d messages", MOST_DEPTH);
    if (message == &onnx__node_proto__descriptor && ++im->node_count > STET_ONNX_MOST_NODES)
        stet_onnx_refuse(im, "it has more nodes than the limit of %d", STET_ONNX_MOST_NODES);
    uint64_t seen = 0;
    while (bytes.at < bytes.end) {
        if (++found->fields > MOST_FIELDS) stet_onnx_refuse(im, "it has more fields than the limit of 2^22");
        uint64_t tag = read_varint(im, &bytes), number = tag >> 3;
        if (number == 0 || tag > UINT32_MAX) refuse_as_damaged(im);
        wire contents = read_contents(im, &bytes, tag & 7);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(message, (unsigned)number);
        if (!field && !found->stranger_in && !is_harmless(message, number))
            *found = (findings){found->fields, message, number};
        if (field && contents.end - contents.at > LONGEST_NAME && is_name(field))
            stet_onnx_refuse(im, "it has a name that is longer than the limit of 64 KiB");
        if (!field || field->type != PROTOBUF_C_TYPE_MESSAGE) continue;
        // protobuf-c would merge a second copy into the first, in quadratic time.
        uint64_t bit = UINT64_C(1) << (field - message->fields);
        if (field->label != PROTOBUF_C_LABEL_REPEATED && (seen & bit)) refuse_as_damaged(im);
        seen |= bit;
        scan(im, contents, field->descriptor, depth + 1, found);
    }
}

static void *allocate(void *arena, size_t bytes) { return stet_arena_take(arena, bytes); }
static void keep(void *arena, void *memory) { (void)arena, (void)memory; }

static wire read_file(importer *im) {
    stet_source source;
    if (!stet_source_open(&source, im->context, im->path)) longjmp(im->escape, 1);
    im->file_bytes = source.remaining;
    bool fits = im->file_bytes <= STET_ONNX_MOST_FILE_BYTES;
    const uint8_t *bytes =
        fits ? (uint8_t *)stet_source_take(&source, &im->file, im->file_bytes, "the model") : NULL;
    stet_source_close(&source);
    if (!fits) stet_onnx_refuse(im, "it is larger than the limit of 2 GiB");
    if (!bytes) longjmp(im->escape, 1);
    return (wire){bytes, bytes + im->file_bytes};
}

const Onnx__ModelProto *stet_onnx_parse(importer *im) {
    wire bytes = read_file(im);
    findings found = {0};
    scan(im, bytes, &onnx__model_proto__descriptor, 1, &found);
    const Onnx__ModelProto *model = onnx__model_proto__unpack(
        &(ProtobufCAllocator){allocate, keep, &im->arena}, (size_t)im->file_bytes, bytes.at);
    stet_arena_free(&im->file);
    stet_onnx_check(im);
    if (!model || !model->graph) refuse_as_damaged(im);
    if (found.stranger_in)
        stet_onnx_refuse(im,
                         "its %s has a field number %" PRIu64
                         ", which stet does not know. The file's IR version is %" PRId64
                         ", and stet knows those up to %d",
                         found.stranger_in->short_name, found.stranger, model->ir_version, NEWEST_IR_VERSION);
    return model;
}
