#include "pack/command/request.h"

#define MODELS                                                                                     \
    "MODEL is a LightGBM, XGBoost, CatBoost, ONNX, StableHLO or LLVM IR file. Its format is\n"     \
    "told from its content.\n\n"

#define READING_OPTIONS                                                                            \
    "  --dim NAME=N       fix a symbolic size; may be repeated\n"                                  \
    "  --dim NAME=MIN..MAX  let it vary within these bounds\n"                                     \
    "  --iterations N     keep a boosted forest's first N rounds; also `all` and `best`\n"         \
    "  --tolerance T      let a forest's raw scores differ from the exact ones by T: faster\n"     \
    "  --contributions    let a forest also give each feature's SHAP contribution\n"               \
    "  --signature FILE   the JSON signature of LLVM IR (default: MODEL with .json)\n"             \
    "  --example-rows CSV training rows, which show where LightGBM's categories belong\n"          \
    "  --relaxed          let processors without FMA multiply and add: faster, other bits\n"       \
    "  --print-ir         print a tensor program after each pass, to standard output\n"

const char *usage_of(const struct request *request)
{
    return request->is_export
               ? "usage: fatmodel export MODEL --target TRIPLE --name NAME -o DIR [OPTION]...\n"
               : "usage: fatmodel pack MODEL -o OUT.fatm [OPTION]...\n";
}

const char *help_of(const struct request *request)
{
    if (request->is_export)
        return "Compiles a model into DIR/NAME.o and DIR/NAME.h, which need no library.\n" MODELS
               "  --target TRIPLE    the system to compile for\n"
               "  --list-targets     print the triples\n"
               "  --name NAME        a C identifier that starts each exported name\n"
               "  -o, --output DIR   made if it is missing\n"
               "  --cpu NAME         compile for this processor or variant alone\n"
               "  --features +A,-B   add or remove processor features, as LLVM names "
               "them\n" READING_OPTIONS;
    return "Compiles a model for each variant and writes one archive.\n" MODELS
           "  -o, --output FILE  replaced only once the new archive is whole; - is standard "
           "output\n"
           "  --variants A,B     only these, and the baseline of each one's "
           "architecture\n" READING_OPTIONS
           "  --meta KEY=VALUE   text of your own, for inspect to show; may be repeated\n"
           "  --stamp TEXT       a version or a run's name, kept under the key `stamp`\n"
           "  --check FILES      compare with your own answers, and keep them for verify: a\n"
           "                     folder of input_N.npy and expected_N.npy, or a list such as\n"
           "                     x.npy,y.npy of the inputs and then the outputs; may be repeated\n"
           "  --rtol R, --atol A --check allows A + R * |expected| (defaults: 1e-4, and 1e-6\n"
           "                     or up to 1e-4 as float32 answers are larger)\n";
}
