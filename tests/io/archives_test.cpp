// The C++ spellings. tests/python/io/test_archives.py holds the formats against their own packages.

#include "io/files.hpp"

namespace frit::testing {
namespace {

using Archives = WithFolder;

TEST_F(Archives, KeepNamesOrderAndValues) {
  const TensorDict given{{"z", asarray({true})}, {"a", normal({3, 2}, 1)}, {"m", zeros({0})}};
  for (const char* name : {"a.npz", "a.safetensors", "a.safetensors.index.json"}) {
    save(folder / name, given);
    const TensorDict loaded = load_dict(folder / name);
    std::string names;
    for (const auto& [key, x] : loaded) {
      names += key;
      expect_same(x, given.at(key));
    }
    EXPECT_EQ(names, "zam");
    expect_error<IndexError>([&] { loaded.at("b"); }, {"no tensor named 'b'"});
    expect_error<ValueError>([&] { load(folder / name); }, {name, "Use load_dict"});
  }
  save(path, asarray(1));
  expect_error<ValueError>([&] { load_dict(path); }, {"Use load."});
}

TEST_F(Archives, AreMappedOnlyOnRequest) {
  const std::filesystem::path file = folder / "a.safetensors";
  save(file, {{"x", arange(1000)}});
  const std::int64_t before = stats().bytes_in_use;
  const TensorDict mapped = load_dict(file, {.mmap = true});
  EXPECT_EQ(stats().bytes_in_use, before);
  const TensorDict read = load_dict(file);
  EXPECT_EQ(stats().bytes_in_use, before + 8000);
  expect_same(mapped.at("x"), read.at("x"));
}

TEST_F(Archives, HaveTheBytesThatSafetensorsDescribes) {
  save(folder / "a.safetensors", {{"x", asarray({std::int16_t{258}})}}, {.metadata = {{"k", "v"}}});
  const std::string text =
      R"({"__metadata__":{"k":"v"},"x":{"dtype":"I16","shape":[1],"data_offsets":[0,2]}} )";
  EXPECT_EQ(content_of(folder / "a.safetensors"),
            std::string("\x50\0\0\0\0\0\0\0", 8) + text + "\2\1");
  EXPECT_EQ(load_metadata(folder / "a.safetensors"), (Metadata{{"k", "v"}}));
}

TEST_F(Archives, RefuseANameThatIsNotText) {
  for (const char* name : {"a.npz", "a.safetensors"})
    expect_error<ValueError>([&] { save(folder / name, {{"\xFF", asarray(1)}}); }, {"not UTF-8"});
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Archives, SurviveDamageToAnyByte) {
  const TensorDict given{{"x", arange(3)}, {"y", ones({2, 2})}};
  save(folder / "a.npz", given, {.compress = true});
  save(folder / "a.safetensors", given);
  for (const char* name : {"a.npz", "a.safetensors"}) {
    const std::string whole = content_of(folder / name);
    std::size_t refused = 0;
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(~damaged[at]);
      std::ofstream(path, std::ios::binary) << damaged;
      try {
        load_dict(path);
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, whole.size() / 2);
  }
}

}  // namespace
}  // namespace frit::testing
