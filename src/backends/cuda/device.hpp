#pragma once

#include <memory>
#include <string>

#include "backends/cuda/attention.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/context.hpp"
#include "backends/cuda/convolution.hpp"
#include "backends/cuda/matmul.hpp"
#include "backends/cuda/uploader.hpp"

namespace frit::cuda {

/// What the driver says of a device without starting it.
struct Properties {
  /// The driver's handle for it.
  int ordinal = 0;
  std::string model{}, uuid{};
  /// Such as 90 for compute capability 9.0.
  int architecture = 0;
  std::int64_t memory_bytes = 0, shared_bytes = 0;
};

class Device final : public gpu::Device {
 public:
  Device(int own_index, const Properties& properties, std::shared_ptr<const Compiler> compiler);

  std::unique_ptr<gpu::Function> build(const gpu::Source& source) override;

  void upload(std::byte* target, const std::byte* host, std::int64_t bytes) override;
  void download(std::byte* host, const std::byte* source, std::int64_t bytes) override;
  bool copy_from_peer(std::byte* target, runtime::Device& peer, const std::byte* source,
                      std::int64_t bytes) override;
  void synchronize() override;

  std::intptr_t stream() override;
  void order_before(std::intptr_t other) override;
  void order_after(std::intptr_t other) override;
  void while_current(const std::function<void()>& work) override;
  std::string_view uuid() const override { return uuid_; }
  void give_up(const std::string& reason) override { context_.give_up(reason); }

  std::string_view matmul_library(DType dtype) const override;
  void multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
                std::byte* result, const runtime::Epilogue*) override;

 private:
  std::byte* acquire(std::int64_t bytes) override;
  void release(std::byte* block, std::int64_t bytes) override;
  bool can_be_cut() const override { return true; }

  int architecture_;
  std::string uuid_;
  std::shared_ptr<const Compiler> compiler_;
  Context context_;
  Uploader uploader_;
  Multiplier multiplier_;
  Attender attender_{*this, architecture_};
  Convolver convolver_{context_};
};

}  // namespace frit::cuda
