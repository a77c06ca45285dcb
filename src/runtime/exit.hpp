#pragma once

namespace frit::runtime {

/// Whether the main thread has begun to end the process. LLVM and oneDNN must not be called from
/// then on: their static objects are destroyed before those of a user's that were made earlier.
bool is_exiting();

}  // namespace frit::runtime
