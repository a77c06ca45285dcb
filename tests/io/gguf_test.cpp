// The C++ spellings. tests/python/io/test_gguf.py holds the format against its own package.

#include <random>

#include "io/files.hpp"

namespace frit::testing {
namespace {

using namespace std::string_literals;

class Gguf : public WithFolder {
 public:
  /// Two rows of one block, whose scale is 1 and whose values are 0, 1, 2 and so on.
  static QuantizedTensor blocks() {
    std::vector<std::uint8_t> bytes;
    for (std::uint8_t value = 0; value < 64; ++value) {
      if (value % 32 == 0) bytes.insert(bytes.end(), {0x00, 0x3C});
      bytes.push_back(value);
    }
    return {copy_from({.data = bytes.data(), .dtype = uint8, .shape = {2, 34}}), "q8_0"};
  }

  static TensorDict mixed() {
    TensorDict tensors{{"z", arange(3)}};
    tensors.set("q", blocks());
    tensors.set("a", ones({2, 2}));
    return tensors;
  }

  const std::filesystem::path file = folder / "m.gguf";
  const Metadata typed{
      {"count", 30U},
      {"wide", std::uint64_t{1} << 63},
      {"real", 0.5F},
      {"flag", true},
      {"name", "x"},
      {"tokens", std::vector{"a"s, ""s}},
      {"kinds", std::vector<std::int8_t>{-1, 2}},
      {"nested", std::vector<MetadataValue>{std::vector{true}, std::vector<double>()}}};
};

TEST_F(Gguf, HasTheBytesThatTheFormatDescribes) {
  save(file, {{"x", reshape(asarray({std::int16_t{258}, std::int16_t{3}}), {2, 1})}},
       {.metadata = {{"general.alignment", 8}}});
  const auto word = [](char value) { return value + "\0\0\0"s; };
  const auto count = [&](char value) { return word(value) + word(0); };
  EXPECT_EQ(content_of(file), "GGUF" + word(3) + count(1) + count(1) +                   //
                                  count(17) + "general.alignment" + word(4) + word(8) +  //
                                  count(1) + "x" + word(2) + count(1) + count(2) + word(25) +
                                  count(0) + "\0\0\0\0\0\0\2\1\3\0\0\0\0\0"s);
}

TEST_F(Gguf, KeepsTheTypesOfMetadata) {
  save(file, TensorDict(), {.metadata = typed});
  EXPECT_EQ(load_metadata(file), typed);
  EXPECT_NE(MetadataValue(30), MetadataValue(30U));
  expect_error<TypeError>(
      [&] { save(file, mixed(), {.metadata = {{"k", std::vector<MetadataValue>{1}}}}); },
      {"'k'", "an item of type int32"});
}

TEST_F(Gguf, MetadataIsReadAsAnySuitableType) {
  EXPECT_EQ(typed.integer("count"), 30);
  EXPECT_EQ(typed.number("count"), 30.0);
  EXPECT_EQ(typed.number("real", 2), 0.5);
  EXPECT_EQ(typed.integer("absent", 7), 7);
  EXPECT_TRUE(typed.boolean("flag"));
  EXPECT_EQ(typed.text("name"), "x");
  EXPECT_EQ(typed.texts("tokens"), (std::vector{"a"s, ""s}));
  EXPECT_EQ(typed.integers("kinds"), (std::vector<std::int64_t>{-1, 2}));
  EXPECT_EQ(typed.numbers("kinds"), (std::vector{-1.0, 2.0}));
  std::ostringstream text;
  text << typed.at("name") << typed.at("kinds") << typed.at("nested");
  EXPECT_EQ(text.str(), "x[-1, 2][[true], []]");
  expect_error<TypeError>([&] { typed.integer("real"); }, {"'real'", "integer", "float32"});
  expect_error<TypeError>([&] { typed.integer("flag", 1); }, {"'flag'", "bool"});
  expect_error<TypeError>([&] { typed.texts("kinds"); }, {"'kinds'", "list of int8"});
  expect_error<ValueError>([&] { typed.integer("wide"); }, {"'wide'", "too large"});
  expect_error<ValueError>([&] { typed.text("absent"); }, {"lacks 'absent'"});
}

TEST_F(Gguf, MetadataOfStringsConvertsToAndFromAMap) {
  const std::map<std::string, std::string> given{{"step", "12"}};
  save(file, mixed(), {.metadata = given});
  const std::map<std::string, std::string> loaded = load_metadata(file);
  EXPECT_EQ(loaded, given);
  EXPECT_EQ(std::stoi(load_metadata(file).at("step")), 12);
}

TEST_F(Gguf, AQuantisedEntryIsSavedAndMappedWithoutBeingDecoded) {
  const TensorDict given = mixed();
  for (const char* name : {"m.gguf", "m.safetensors", "m.safetensors.index.json"}) {
    save(folder / name, given);
    const Stats before = stats();
    const TensorDict loaded = load_dict(folder / name, {.mmap = true});
    EXPECT_EQ(stats().bytes_in_use, before.bytes_in_use);
    save(folder / name, loaded);
    EXPECT_EQ(stats().launches, before.launches);
    ASSERT_NE(loaded.quantized("q"), nullptr);
    EXPECT_EQ(loaded.quantized("z"), nullptr);
    expect_same(loaded.at("q"), reshape(astype(arange(64), float32), {2, 32}));
  }
}

TEST_F(Gguf, SurvivesRandomDamage) {
  save(file, mixed(), {.metadata = typed});
  const std::string whole = content_of(file);
  std::mt19937 generator(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = whole;
    for (int changes = 0; changes <= round % 3; ++changes)
      damaged[generator() % whole.size()] = static_cast<char>(generator() >> (round % 2 * 28));
    std::fstream(file) << damaged;  // In place, since truncating a file waits for the disk.
    try {
      const TensorDict loaded = load_dict(file, {.mmap = round % 5 == 0});
      for (const auto& [name, x] : loaded) {
        const QuantizedTensor* const quantized = loaded.quantized(name);
        copy_from(memory_of(quantized != nullptr ? quantized->bytes() : x));
      }
    } catch (const ValueError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace frit::testing
