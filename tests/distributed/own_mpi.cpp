// A program for two ranks that uses MPI beside frit. Its argument says which of them starts MPI.

#include <cstdlib>
#include <string_view>

#include "frit/creation.hpp"
#include "frit/distributed.hpp"

// As in Open MPI's header. To name these objects has the linker move them into the program.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
extern struct Predefined ompi_mpi_comm_world, ompi_mpi_comm_self, ompi_mpi_byte,
    ompi_mpi_errors_return;
int MPI_Init(int* count, char*** arguments);
int MPI_Comm_set_errhandler(Predefined* communicator, Predefined* handler);
int MPI_Bcast(void* data, int count, Predefined* type, int root, Predefined* communicator);
int MPI_Finalize();
}
// NOLINTEND(readability-identifier-naming)

int main(int count, char** arguments) {
  const bool starts_mpi = count > 1 && std::string_view(arguments[1]) == "program";
  if (starts_mpi) MPI_Init(&count, &arguments);
  const frit::distributed::Group group = frit::distributed::init({.timeout = 120});
  MPI_Comm_set_errhandler(&ompi_mpi_comm_self, &ompi_mpi_errors_return);
  int from_last = 10 * group.rank;
  MPI_Bcast(&from_last, sizeof from_last, &ompi_mpi_byte, 1, &ompi_mpi_comm_world);
  const int total = group.all_reduce(frit::full({}, group.rank + 1)).item<int>();
  if (starts_mpi) MPI_Finalize();
  return group.size == 2 && from_last == 10 && total == 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
