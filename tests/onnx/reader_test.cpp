#include "onnx/reader.h"

#include <gmock/gmock.h>
#include <protozero/pbf_writer.hpp>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "onnx/schema.h"

namespace stoker::onnx {
namespace {

namespace fs = std::filesystem;
using std::string;
using testing::HasSubstr;

// A message is its fields end to end, so models are written here with `+`.
string field(int number, const string& payload) {
  string bytes;
  protozero::pbf_writer(bytes).add_bytes(number, payload);
  return bytes;
}

string field(int number, int64_t value) {
  string bytes;
  protozero::pbf_writer(bytes).add_int64(number, value);
  return bytes;
}

string model(const string& graph) {
  return field(schema::model::ir_version, 10) + field(schema::model::graph, graph) +
         field(schema::model::opset_import, field(schema::opset::version, 17));
}

string node(const string& op, const string& input, const string& output, const string& more = "") {
  return field(schema::graph::node, field(schema::node::input, input) + field(schema::node::output, output) +
                                        field(schema::node::op_type, op) + more);
}

string output(const string& name) { return field(schema::graph::output, field(schema::value_info::name, name)); }

/// Four bytes called "w", stored as `storage` says.
string weights(const string& storage) {
  return field(schema::graph::initializer, field(schema::tensor::name, "w") + field(schema::tensor::dims, 4) +
                                               field(schema::tensor::data_type, static_cast<int>(DType::u8)) + storage);
}

string raw_weights() { return weights(field(schema::tensor::raw_data, "abcd")); }

string external_model(const string& location, const string& offset = "2") {
  const auto entry = [](const string& key, const string& value) {
    return field(schema::tensor::external_data, field(schema::entry::key, key) + field(schema::entry::value, value));
  };
  return model(
      weights(field(schema::tensor::data_location, 1) + entry("location", location) + entry("offset", offset)) +
      output("w"));
}

network::Network parse(const string& bytes) { return read(Bytes::adopt(bytes), std::nullopt); }

auto fails_with(const string& words) { return testing::ThrowsMessage<Error>(HasSubstr(words)); }

void expect_refusal(const string& bytes, const string& words) {
  EXPECT_THAT([&] { parse(bytes); }, fails_with(words));
}

TEST(Reader, LeavesWeightsWhereTheyLie) {
  const Bytes bytes = Bytes::adopt(model(raw_weights() + output("w")));
  EXPECT_EQ(read(bytes, std::nullopt).tensors[0].weights->data.data(), bytes.data() + bytes.text().find("abcd"));
}

TEST(Reader, TakesAnInitialisedInputForAWeight) {
  const string input = field(schema::graph::input, field(schema::value_info::name, "w"));
  EXPECT_THAT(parse(model(raw_weights() + input + output("w"))).inputs, testing::IsEmpty());
}

TEST(Reader, NamesNamelessNodes) {
  const auto network = parse(model(raw_weights() + node("Abs", "w", "a") + node("Abs", "a", "b") + output("b")));
  EXPECT_EQ(network.nodes[0].name, "Abs_0");
  EXPECT_EQ(network.nodes[1].name, "Abs_1");
}

TEST(Reader, TellsWhatABadFileIs) {
  expect_refusal("", "is empty");
  expect_refusal("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer");
  expect_refusal("<!DOCTYPE html><html></html>", "not an ONNX model");
  expect_refusal("PK\x03\x04 a PyTorch checkpoint", "not an ONNX model");
}

TEST(Reader, NoticesTruncationAtEveryLength) {
  const string whole = model(raw_weights() + node("Abs", "w", "a") + output("a"));
  for (size_t length = 1; length < whole.size(); ++length) expect_refusal(whole.substr(0, length), "truncated");
}

TEST(Reader, RefusesDataOfTheWrongSize) {
  expect_refusal(model(weights(field(schema::tensor::raw_data, "abc")) + output("w")),
                 "takes 4 bytes, but 3 are stored");
}

TEST(Reader, RefusesTheOperatorsOfEngineFiles) {
  expect_refusal(
      model(raw_weights() + node("Plugin", "w", "a", field(schema::node::domain, "stoker")) + output("a")) +
          field(schema::model::opset_import, field(schema::opset::domain, "stoker") + field(schema::opset::version, 1)),
      "only engine files");
}

TEST(Reader, RefusesAFunctionThatCallsItself) {
  const string call = field(schema::function::node, field(schema::node::op_type, "Block"));
  expect_refusal(
      model(raw_weights() + field(schema::graph::node, field(schema::node::op_type, "Block")) + output("w")) +
          field(schema::model::functions, field(schema::function::name, "Block") + call),
      "nested more than");
}

TEST(Reader, RefusesGraphsThatDoNotHangTogether) {
  expect_refusal(model(node("Abs", "b", "a") + node("Abs", "a", "b") + output("b")), "cycle");
  expect_refusal(model(node("Abs", "ghost", "a") + output("a")), "needs 'ghost'");
  expect_refusal(model(raw_weights() + node("Abs", "w", "a") + node("Neg", "w", "a") + output("a")), "made by both");
  expect_refusal(model(raw_weights() + raw_weights() + output("w")), "two tensors are named 'w'");
  expect_refusal(model(raw_weights()), "no outputs");
}

class Files : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  fs::path place(const string& name) const {
    fs::create_directories((root_ / name).parent_path());
    return root_ / name;
  }

  fs::path write(const string& name, const string& bytes) const {
    std::ofstream(place(name), std::ios::binary) << bytes;
    return place(name);
  }

  string weights_at(const string& location, const string& offset = "2") const {
    return string(read_file(write("model/m.onnx", external_model(location, offset))).tensors[0].weights->data.text());
  }

 private:
  fs::path root_ = fs::path(testing::TempDir()) /
                   fmt::format("stoker_{}", testing::UnitTest::GetInstance()->current_test_info()->name());
};

TEST_F(Files, AMissingModelIsNamed) {
  EXPECT_THAT([&] { read_file(place("absent.onnx")); }, fails_with("absent.onnx': No such file"));
}

TEST_F(Files, ExternalDataIsFoundBesideTheModel) {
  write("model/data/w.bin", "..abcd..");
  EXPECT_EQ(weights_at("data/w.bin"), "abcd");
  EXPECT_THAT([&] { weights_at("data/w.bin", "6"); }, fails_with("that file has only 8"));
  EXPECT_THAT([&] { weights_at("data/w.bin", "-1"); }, fails_with("not a number of bytes"));
  EXPECT_THAT([&] { weights_at("absent.bin"); }, fails_with("absent.bin': No such file"));
  write("model/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT([&] { weights_at("pointer.bin"); }, fails_with("'pointer.bin' is a Git LFS pointer"));
  expect_refusal(external_model("data/w.bin"), "folder is not known");
}

TEST_F(Files, ExternalDataCannotLeaveTheModelsFolder) {
  const fs::path outside = write("model_neighbour/w.bin", "..abcd");
  fs::create_symlink(outside, place("model/link.bin"));
  fs::create_directory_symlink(outside.parent_path(), place("model/door"));
  for (const string& location : std::vector<string>{outside, "../model_neighbour/w.bin", "link.bin", "door/w.bin",
                                                    "door/../model_neighbour/w.bin"})
    EXPECT_THAT([&] { weights_at(location); }, fails_with("outside the model's folder")) << location;
  EXPECT_THAT([&] { weights_at(string("link.bin\0/..", 12)); }, fails_with("null character"));
  EXPECT_THAT([&] { weights_at("absent/../link.bin"); }, fails_with("link.bin"));
}

TEST_F(Files, AModelAndItsDataMayBothBeLinksIntoOneFolder) {
  fs::create_symlink(write("blobs/1", external_model("w.bin")), place("snapshot/m.onnx"));
  fs::create_symlink(write("blobs/2", "..abcd"), place("snapshot/w.bin"));
  EXPECT_EQ(read_file(place("snapshot/m.onnx")).tensors[0].weights->data.text(), "abcd");
}

}  // namespace
}  // namespace stoker::onnx
