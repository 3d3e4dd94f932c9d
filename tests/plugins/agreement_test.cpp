// Every built-in plugin at awkward shapes: the GPU against the CPU, and the CPU's fused path against its unfused one.

#include <algorithm>
#include <set>
#include <tuple>

#include "../engine/fixture.h"

namespace lamina::test {
namespace {

enum class Place { hidden, joining, among_members, first, first_with_categories, loss, class_loss };

struct Component {
  const char* type;
  /// JSON members that follow the type.
  const char* options = "";
  Place place = Place::hidden;
  int min_width = 1;
  /// It takes its input in so many parts.
  int parts = 1;
};

const Component components[] = {
    {"Add", ", 'from': [1, 0]", Place::joining},
    {"BatchNorm"},
    {"Binary", ", 'inference': 'mean'"},
    {"Dropout", ", 'p': $P"},
    {"ELU", ", 'alpha': $P"},
    {"Embedding", ", 'embedding_dim': 3", Place::first_with_categories},
    // High frequencies over 1,000 columns would make training chaotic, and each step would magnify the rounding.
    {"FourierFeatures", ", 'frequencies': 17, 'sigma': $Pe-1"},
    {"GELU"},
    {"GaussianNoise", ", 'std': $P"},
    {"InputSkip", ", 'first_column': 3"},
    {"LayerNorm", ", 'eps': $P"},
    {"LeakyReLU", ", 'negative_slope': $P"},
    {"Linear", ", 'units': 7"},
    {"Maxout", ", 'pieces': 3", Place::hidden, 1, 3},
    {"MemberBias", "", Place::among_members},
    {"MemberLinear", ", 'units': 7", Place::among_members},
    {"MemberScale", ", 'deviation': $P", Place::among_members},
    {"Members", ", 'count': 3"},
    {"Multiply", ", 'from': [0, 1]", Place::joining},
    {"PReLU", ", 'init': $P"},
    {"PReLU", ", 'per_column': true"},
    {"PeriodicEmbedding", ", 'embedding_dim': 3, 'frequencies': 5, 'sigma': $P", Place::first},
    {"MixedEmbedding", ", 'embedding_dim': 3, 'terms': 5, 'negative_slope': 0.3", Place::first},
    {"PiecewiseLinearEmbedding", ", 'embedding_dim': 3, 'bins': 5", Place::first},
    {"ReLU"},
    {"Residual", ", 'layers': [{'type': 'Linear', 'units': 5}, 'Tanh', 'Linear']"},
    {"SiLU"},
    {"Sigmoid", ", 'gain': $P"},
    {"Sine", ", 'frequency': $P"},
    {"Softmax", "", Place::hidden, 2},
    {"Softplus", ", 'beta': $P"},
    {"SwiGLU", "", Place::hidden, 1, 2},
    {"Tanh"},
    {"BinaryCrossEntropy", ", 'pos_weight': 1.5", Place::class_loss, 2},
    {"CrossEntropy", ", 'label_smoothing': $P", Place::class_loss, 2},
    {"Focal", ", 'gamma': $P", Place::class_loss, 2},
    {"GaussianNLL", "", Place::loss},
    {"Huber", ", 'delta': $P", Place::loss},
    {"MAE", "", Place::loss},
    {"MSE", "", Place::loss},
    {"Poisson", "", Place::loss},
    {"Quantile", "", Place::loss},
    {"Tweedie", "", Place::loss},
};

struct Size {
  int width;
  int batch;
};

constexpr Size sizes[] = {{1, 1000}, {3, 129}, {17, 17}, {129, 3}, {1000, 1}};

std::string layers_around(const std::string& component, Place place, int width) {
  if (place == Place::loss || place == Place::class_loss) return "['Linear']";
  if (place == Place::among_members)
    return layers_around("{'type': 'Members', 'count': 3}, " + component, Place::hidden, width);
  if (place == Place::joining) return layers_around("'Tanh', " + component, Place::hidden, width);
  if (place != Place::hidden) return "[" + component + ", 'Linear']";
  // Before BatchNorm a bias has no gradient but rounding, which no two devices share.
  const std::string bias = component.find("BatchNorm") == std::string::npos ? "true" : "false";
  return "[{'type': 'Linear', 'units': " + std::to_string(width) + ", 'bias': " + bias + "}, " + component +
         ", 'Linear']";
}

/// Each size has 1 trial on one path and 3 on the other. Every epoch but those of batch 1 ends in a short batch.
Case make_case(int component_index, int size_index, bool fusion) {
  const Component& component = components[component_index];
  const int width = std::max(sizes[size_index].width, component.min_width);
  const int batch = sizes[size_index].batch;
  const std::string text = std::string("{'type': '") + component.type + "'" + component.options + "}";
  Case c{.layers = layers_around(text, component.place, width * component.parts),
         .inputs = component.place == Place::hidden ? width + 4 : 5,
         .rows = 2 * batch + (batch + 2) / 3,
         .batch = batch,
         .trials = (size_index % 2 == 0) == fusion ? 3 : 1,
         .fusion = fusion};
  if (component.place == Place::first || component.place == Place::first_with_categories) c.inputs = width;
  if (component.place == Place::first_with_categories) c.categories = 11;
  if (component.place == Place::loss || component.place == Place::class_loss) {
    c.loss = text;
    c.weighted = size_index % 2 == 0;
    (component.place == Place::loss ? c.targets : c.classes) = width;
  }
  return c;
}

constexpr int steps = 4;

class Agreement : public testing::TestWithParam<std::tuple<int, int, bool>> {
 protected:
  const Case c = std::apply(make_case, GetParam());
};

TEST_P(Agreement, GpuWithCpu) {
  SKIP_WITHOUT_GPU();
  EXPECT_LT(distance(train(*gpu(), c, steps), train(cpu(), c, steps)), 1e-9) << c;
}

class CpuAgreement : public Agreement {};

TEST_P(CpuAgreement, UnfusedWithFused) {
  Case other = c;
  other.fusion = false;
  EXPECT_LT(distance(train(cpu(), other, steps), train(cpu(), c, steps)), 1e-11) << c;
}

std::string case_name(const testing::TestParamInfo<Agreement::ParamType>& info) {
  const auto [component, size, fusion] = info.param;
  return components[component].type + ("_" + std::to_string(component)) + "_width" + std::to_string(sizes[size].width) +
         (fusion ? "_fused" : "_unfused");
}

auto all_components() { return testing::Range<int>(0, std::size(components)); }
auto all_sizes() { return testing::Range<int>(0, std::size(sizes)); }

INSTANTIATE_TEST_SUITE_P(Plugins, Agreement, testing::Combine(all_components(), all_sizes(), testing::Bool()),
                         case_name);
INSTANTIATE_TEST_SUITE_P(Plugins, CpuAgreement, testing::Combine(all_components(), all_sizes(), testing::Values(true)),
                         case_name);

TEST(AgreementList, HasEveryBuiltIn) {
  std::set<std::string> listed;
  std::set<std::string> built_in;
  for (const Component& component : components) listed.insert(component.type);
  for (const Plugin& plugin : registry().plugins()) {
    if (plugin.built_in && !plugin.is_optimizer()) built_in.insert(plugin.spec.type);
  }
  EXPECT_EQ(listed, built_in);
}

}  // namespace
}  // namespace lamina::test
