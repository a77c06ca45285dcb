add_library(llm_model STATIC model/adapter.cpp model/config.cpp model/conversion.cpp model/model.cpp
                             model/rotary.cpp model/sequence.cpp model/weights.cpp)
target_link_libraries(llm_model PUBLIC example_common)

add_executable(llm main.cpp commands/chat.cpp commands/completion.cpp commands/finetune.cpp
                   commands/generate.cpp commands/logits.cpp commands/options.cpp
                   commands/perplexity.cpp commands/quantize.cpp tuning/dataset.cpp tuning/tuning.cpp)
target_link_libraries(llm PRIVATE llm_model example_text)
set_target_properties(llm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
set_target_properties(llm llm_model PROPERTIES UNITY_BUILD ${FRIT_UNITY} UNITY_BUILD_BATCH_SIZE 0)
