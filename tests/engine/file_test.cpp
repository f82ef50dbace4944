#include <cmath>
#include <cstring>

#include "base/os.h"
#include "engine/file/contents.h"
#include "engine/networks.h"

namespace stoker::test {
namespace {

using engine::Engine;
namespace file = engine::file;

Bytes dense_file() {
  return engine::build(dense_network(), {.profiles = {dense_profile(1, 2, 8)}, .metadata = {{"labels", "a,b,c"}}}, kCpu,
                       {});
}

auto loading(std::string bytes) {
  return [bytes = std::move(bytes)] { Engine::load(std::as_bytes(std::span(bytes)), kCpu, {}); };
}

TEST(EngineFile, IsTheSameEveryTimeAndOutlivesTheCallersCopy) {
  const Bytes built = dense_file();
  EXPECT_EQ(built.text(), dense_file().text());
  std::string blob = "." + std::string(built.text());
  const auto loaded = Engine::load(std::as_bytes(std::span(blob)).subspan(1), kCpu, {});
  std::ranges::fill(blob, 0);
  EXPECT_EQ(loaded->serialize().text(), built.text());
  engine::Context context(loaded);
  expect_dense_answer(context, 3);
}

// The fixture is dense_network, and an unused node with each kind of attribute. It must open for ever, so it is never
// written again.
TEST(EngineFile, OfFormatVersionOneOpens) {
  const Bytes fixture = os::map_file(STOKER_FIXTURES "/format_1.engine");
  const file::Lasting lasting = file::read_lasting(file::unpack(fixture));
  const auto& attributes = lasting.network.nodes.back().attributes;
  EXPECT_EQ(std::get<int64_t>(attributes.at("i")), -7);
  EXPECT_EQ(std::get<float>(attributes.at("f")), 0.5F);
  EXPECT_EQ(std::get<std::string>(attributes.at("s")), "text");
  EXPECT_EQ(std::get<Extents>(attributes.at("is")), (Extents{1, 2}));
  EXPECT_EQ(std::get<std::vector<float>>(attributes.at("fs")), std::vector{1.5F});
  EXPECT_EQ(std::get<std::vector<std::string>>(attributes.at("ss")).at(1), "b");
  EXPECT_EQ(std::get<HostTensor>(attributes.at("t")).data.text(), "abc");
  EXPECT_EQ(lasting.options.optimization_level, 2);
  EXPECT_EQ(lasting.options.workspace_limit, 1 << 20);

  const auto loaded = Engine::load(fixture, kCpu, {});
  EXPECT_EQ(loaded->name(), "small");
  EXPECT_EQ(loaded->metadata().at("labels"), "a,b,c");
  EXPECT_EQ(loaded->shape_range(0, 1).max, (Extents{8, 3}));
  engine::Context context(loaded);
  for (const int batch : {1, 2, 8}) expect_dense_answer(context, batch);
}

TEST(EngineFile, WithAnIncompleteRecordOfAPluginIsRefused) {
  const file::Lasting whole =
      file::read_lasting(file::unpack(os::map_file(STOKER_FIXTURES "/format_1_plugins.engine")));
  const std::pair<const char*, const char*> cases[] = {
      {"field_lengths", "incomplete"}, {"output_types", "code 99"}, {"steps", "item 99"}, {"shape_0", "item 99"}};
  for (const auto& [attribute, cause] : cases) {
    file::Lasting lasting = whole;
    std::ranges::find(lasting.network.nodes, "Plugin", &network::Node::op)->attributes.at(attribute) =
        Extents{99, 99, 99};
    file::WeightsWriter weights;
    const Bytes written = file::write_lasting(lasting, weights);
    EXPECT_THAT(loading(std::string(file::pack(written, weights, {}).text())), fails_with(cause)) << attribute;
  }
}

TEST(EngineFile, CutAnywhereIsTruncated) {
  const std::string whole(dense_file().text());
  EXPECT_THAT(loading(""), fails_with("empty"));
  for (size_t size = 1; size < whole.size(); ++size)
    ASSERT_THAT(loading(whole.substr(0, size)), fails_with("truncated"));
}

TEST(EngineFile, ChangedAnywhereIsDamaged) {
  const std::string whole(dense_file().text());
  EXPECT_THAT(loading(whole + "x"), fails_with("damaged"));
  for (size_t position = 8; position < whole.size(); ++position) {
    std::string changed = whole;
    changed[position] ^= 4;
    ASSERT_THAT(loading(changed), fails_with("damaged")) << position;
  }
}

TEST(EngineFile, OfALaterFormatIsTooNew) {
  std::string later(dense_file().text());
  later[8] = file::kFormatVersion + 1;
  const uint64_t checksum = hash_of(later.substr(0, 24)).low;
  std::memcpy(&later[24], &checksum, sizeof checksum);
  EXPECT_THAT(loading(later), fails_with("too new", "upgrade"));
}

TEST(EngineFile, OfAnotherKindIsNamed) {
  EXPECT_THAT(loading("ftrt0123456789"), fails_with("TensorRT engine", "ONNX"));
  EXPECT_THAT(loading("\x08\x09\x12\x07pytorch"), fails_with("not a Stoker engine", "ONNX model"));
  EXPECT_THAT(loading("version https://git-lfs.github.com/spec/v1"), fails_with("Git LFS"));
  const std::string prefix = std::string("\x0D\0\0\0", 4) + R"({"stride":32})";
  EXPECT_THAT(loading(prefix + std::string(dense_file().text())), fails_with("Ultralytics", "first 17 bytes"));
  EXPECT_THAT(loading(prefix + "ftrt0123456789"), fails_with("TensorRT engine"));
  EXPECT_THAT(loading("hello"), fails_with("not a Stoker engine"));
}

TEST(EngineFile, WithARightChecksumIsStillVerified) {
  const Bytes noise = Bytes::adopt(std::string(100, '\x7F'));
  EXPECT_THAT(loading(std::string(file::pack(noise, {}, {}).text())), fails_with("damaged", "malformed"));
  file::WeightsWriter left_out;
  const Bytes lasting = file::write_lasting({dense_network(1)}, left_out);
  EXPECT_THAT(loading(std::string(file::pack(lasting, {}, {}).text())), fails_with("damaged"));
}

TEST(EngineFile, OpensWithoutItsDisposablePart) {
  file::WeightsWriter weights;
  const Bytes lasting = file::write_lasting({dense_network(2)}, weights);
  std::vector<std::string> lines;
  const Log log([&](Severity severity, const std::string& line) {
    if (severity == Severity::warning) lines.push_back(line);
  });
  engine::Context context(Engine::load(file::pack(lasting, weights, Bytes::adopt(std::string("....ANS9"))), kCpu, log));
  expect_dense_answer(context, 2);
  EXPECT_THAT(lines, testing::ElementsAre(testing::HasSubstr("another release")));
}

TEST(EngineFile, KeepsEveryFieldAndStoresSharedWeightsOnce) {
  NetworkMaker maker;
  const auto x = maker.input(std::string("x\0y", 3), {{-1, "n"}, {0}}, DType::u16);
  const auto w = maker.weights("w", DType::i8, {1001}, std::vector<int8_t>(1001, 7));
  const HostTensor array = *maker.network.tensors[w].weights;
  maker.network.outputs = {maker.node("node", "Anything", {x, network::kAbsent, w},
                                      {{"i", INT64_MIN},
                                       {"f", -0.0F},
                                       {"s", "text"},
                                       {"is", std::vector<int64_t>{}},
                                       {"fs", std::vector{1.5F}},
                                       {"ss", std::vector<std::string>{"a", ""}},
                                       {"t", array}})};
  const network::BuildOptions options{.fp16 = true,
                                      .bf16 = true,
                                      .tf32 = false,
                                      .int8 = true,
                                      .ranges = {{"x", 2.5F}},
                                      .optimization_level = 5,
                                      .workspace_limit = 0,
                                      .tactic_sources = {false, true, false},
                                      .profiles = {dense_profile(1, 2, 3), {}},
                                      .optimise = false};
  file::WeightsWriter weights;
  const Bytes written = file::write_lasting({maker.network, options, true}, weights);
  EXPECT_EQ(weights.size(), 1001);

  const file::Lasting read = file::read_lasting(file::unpack(file::pack(written, weights, {})));
  file::WeightsWriter again;
  EXPECT_EQ(file::write_lasting(read, again).text(), written.text());
  EXPECT_EQ(read.network.tensors[x].name, maker.network.tensors[x].name);
  EXPECT_EQ(read.network.tensors[w].weights->data.text(), array.data.text());
  EXPECT_EQ(read.network.nodes[0].attributes.size(), 7);
  EXPECT_TRUE(std::signbit(std::get<float>(read.network.nodes[0].attributes.at("f"))));
  EXPECT_EQ(read.options.workspace_limit, 0);
  EXPECT_FALSE(read.options.optimise);
  EXPECT_EQ(read.options.ranges, options.ranges);
  EXPECT_TRUE(read.for_gpu && read.options.bf16 && !read.options.tf32 && !read.options.tactic_sources.hopper);
}

// An offset that moves by four passes FlatBuffers' verifier, and leaves 64-bit numbers misaligned. UBSan sees that.
TEST(Sections, DamagedBehindARightChecksumAreReadOrRefused) {
  const file::Sections whole = file::unpack(dense_file());
  int refused = 0;
  for (size_t position = 0; position < whole.lasting.size(); ++position) {
    std::vector<std::byte> bytes(whole.lasting.span().begin(), whole.lasting.span().end());
    bytes[position] = static_cast<std::byte>(std::to_integer<int>(bytes[position]) + 4);
    try {
      file::read_lasting({Bytes::adopt(std::move(bytes)), whole.weights});
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("damaged"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace stoker::test
