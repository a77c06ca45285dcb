#pragma once

// The subcommands. Each takes the words from its own name on.

namespace llm {

void chat(int count, char** words);
void generate(int count, char** words);
void quantize(int count, char** words);
void finetune(int count, char** words);
void perplexity(int count, char** words);
void logits(int count, char** words);

}  // namespace llm
