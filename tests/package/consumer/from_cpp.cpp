// The macros that C writes with compound literals, used from C++: an op of the program's own.
#include <vector>

#include <stet/stet.h>

int main() {
    stet_op product = {};
    product.name = "product";
    product.shape = [](stet_node *node) {
        node->output->shape = node->inputs[0]->shape;
        return true;
    };
    product.forward = [](const stet_call *call) {
        for (int64_t i = 0; i < call->out.count; i++)
            call->out.value[i] = call->in[0].value[i] * call->in[1].value[i];
    };

    const std::vector<float> values = {1, 2, 3, 4, 5, 6};
    stet_context *cx = stet_open({});
    stet_tensor *x = stet_tensor_from(cx, STET_SHAPE(2, values.size() / 2), STET_F32, values.data());
    stet_tensor *squares = stet_transpose(STET_APPLY(&product, nullptr, x, x), STET_AXES(1, 0));
    bool right = squares && stet_shape_equal(squares->shape, STET_SHAPE(3, 2)) && stet_at(squares, 1) == 16;
    stet_close(cx);
    return right ? 0 : 1;
}
