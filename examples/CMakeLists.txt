find_package(cxxopts 3.1 REQUIRED)
find_package(nlohmann_json 3.9 QUIET)
find_package(CURL QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
find_package(simdjson QUIET)
find_path(PROTOZERO_HEADERS protozero/pbf_reader.hpp)
find_package(Iconv QUIET)
find_package(ICU QUIET COMPONENTS i18n uc)

add_library(example INTERFACE)
target_link_libraries(example INTERFACE frit::frit cxxopts::cxxopts)
target_include_directories(example INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(example INTERFACE CXXOPTS_NO_REGEX)
if(TARGET frit_llvm)
  add_dependencies(example frit_llvm)
endif()

add_executable(digits digits.cpp)
target_link_libraries(digits PRIVATE example)
target_compile_definitions(digits PRIVATE DIGITS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/data/digits.npy")

if(nlohmann_json_FOUND AND CURL_FOUND AND OpenSSL_FOUND AND simdjson_FOUND
   AND PROTOZERO_HEADERS AND Iconv_FOUND AND ICU_FOUND)
  add_library(example_common STATIC common/digest.cpp common/download.cpp common/hub.cpp
              common/loss_curve.cpp common/sampling.cpp common/text_file.cpp)
  target_link_libraries(example_common PUBLIC example nlohmann_json::nlohmann_json
                                       PRIVATE CURL::libcurl OpenSSL::Crypto Iconv::Iconv ICU::i18n ICU::uc)

  add_library(example_text STATIC text/chat_format.cpp text/chat_template.cpp text/jinja.cpp
              text/jinja_expression.cpp text/sentencepiece_file.cpp text/tokenizer.cpp
              text/tokenizer_files.cpp text/unicode.cpp text/vocabulary.cpp text/word_splitter.cpp)
  target_include_directories(example_text SYSTEM PRIVATE ${PROTOZERO_HEADERS})
  target_link_libraries(example_text PUBLIC example_common PRIVATE simdjson::simdjson ICU::i18n ICU::uc)
  add_executable(tokenize text/tokenize.cpp)
  target_link_libraries(tokenize PRIVATE example_text)

  add_library(gpt STATIC gpt/generator.cpp gpt/model.cpp)
  target_link_libraries(gpt PUBLIC example_common)
  add_executable(generate gpt/generate.cpp gpt/pretrained.cpp)
  target_link_libraries(generate PRIVATE gpt example_text)
  add_executable(train gpt/corpus.cpp gpt/train.cpp gpt/training.cpp)
  target_link_libraries(train PRIVATE gpt)
  add_subdirectory(llm llm-parts) # The program itself is called llm.
  add_executable(quantized_worker EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/quantized_worker.cpp)
  target_link_libraries(quantized_worker PRIVATE llm_model)
else()
  message(STATUS "The language models need nlohmann-json, simdjson, protozero, libcurl, OpenSSL, "
                 "iconv and ICU, and are left out.")
endif()

set(kernels heat histogram mandelbrot n_body smoothing tiled_matmul)
foreach(kernel IN LISTS kernels)
  add_executable(${kernel} kernels/${kernel}.cpp)
  target_link_libraries(${kernel} PRIVATE example)
endforeach()

if(FRIT_TESTS)
  enable_testing()
  # These only have to run. tests/kernel checks their values.
  foreach(kernel IN LISTS kernels)
    add_test(NAME ${kernel} COMMAND ${kernel})
    set_property(TEST ${kernel} PROPERTY ENVIRONMENT FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
  endforeach()
  add_test(NAME digits COMMAND digits)
  # Any accuracy below 0.98 fails.
  set_tests_properties(digits PROPERTIES FAIL_REGULAR_EXPRESSION "test accuracy: 0\\.([0-8]|9[0-7])"
                                         ENVIRONMENT FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
endif()
