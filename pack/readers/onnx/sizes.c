/* Keeps sizes that vary away from ops that would take them for numbers. */
#include "pack/readers/onnx/lower.h"

/* Only these have been written for a varying size on any axis. */
static const char any_size_ops[] =
    "ArgMax ArgMin Attention AveragePool BatchNormalization Concat ConstantOfShape Conv "
    "ConvInteger ConvTranspose CumProd CumSum DepthToSpace DequantizeLinear DynamicQuantizeLinear "
    "Einsum Expand EyeLike Flatten GRU Gather GatherElements GatherND Gemm GlobalAveragePool "
    "GlobalMaxPool GroupNormalization Hardmax Identity If InstanceNormalization LRN LSTM "
    "LayerNormalization LogSoftmax Loop LpNormalization LpPool MatMul MatMulInteger MaxPool "
    "MeanVarianceNormalization OneHot Pad QLinearConv QLinearMatMul QuantizeLinear "
    "RMSNormalization RNN Range ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
    "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Reshape Resize ReverseSequence "
    "RotaryEmbedding Scan Scatter ScatterElements ScatterND Shape Size Slice Softmax SpaceToDepth "
    "Split Squeeze TensorScatter Tile TopK Transpose Trilu Unsqueeze Upsample "
    "BiasGelu EmbedLayerNormalization FastGelu FusedMatMul Gelu MultiHeadAttention QuickGelu "
    "SkipLayerNormalization SkipSimplifiedLayerNormalization "
    "SimplifiedLayerNormalization DFT STFT DynamicQuantizeMatMul MatMulIntegerToFloat QGemm "
    "QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu "
    "QLinearMul QLinearSigmoid QLinearSoftmax QLinearWhere";

void onnx_check_sizes(struct call *c, bool elementwise)
{
    if (elementwise || onnx_has_word(any_size_ops, c->node->op_type))
        return;
    for (size_t i = 0; i < c->node->n_input; i++) {
        const struct value *x = c->operands[i].tensor;
        for (int axis = 0; x && axis < x->type.shape.count; axis++)
            if (axis > 0 && !size_is_open(x->type.shape.at[axis]))
                tensor_is_fixed(c->b, x->type.shape.at[axis]);
    }
}
