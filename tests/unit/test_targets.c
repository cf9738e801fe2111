#include <llvm-c/Core.h>
#include <string.h>

#include "pack/codegen/library.h"
#include "tests/support/test.h"

TEST(baseline_of_each_chosen_architecture_is_added)
{
    CU_ASSERT_EQUAL(variants_with_baselines(1 << 2), 1 << 0 | 1 << 2);
    CU_ASSERT_EQUAL(variants_with_baselines(1 << 4 | 1 << 6), 1 << 0 | 1 << 4 | 1 << 5 | 1 << 6);
    CU_ASSERT_EQUAL(variants_with_baselines(1 << 5), 1 << 5);
}

TEST(features_follow_the_needs)
{
    CU_ASSERT_STRING_EQUAL(variant_find("armv8")->target.features, "+fp-armv8,+neon");
    CU_ASSERT_PTR_NULL(strstr(variant_find("x86-64-v2")->target.features, "avx"));
    CU_ASSERT_PTR_NOT_NULL(strstr(variant_find("x86-64-v4")->target.features, "+avx512vl"));
    CU_ASSERT_FALSE(variant_find("x86-64-v2")->target.has_fma);
    CU_ASSERT_TRUE(variant_find("x86-64-v3")->target.has_fma);
}

TEST(every_variant_has_its_libraries)
{
    LLVMContextRef context = LLVMContextCreate();
    for (size_t row = 0; row < variant_count(); row++) {
        const struct target *target = &variant_at(row)->target;
        struct error error;
        LLVMModuleRef module = library_load("runtime", target, context, &error);
        CHECK(module && LLVMGetNamedFunction(module, "memcpy"), "%s", target->name);
        CHECK(library_runtime_object(target).size, "%s", target->name);
    }
    LLVMContextDispose(context);
}
