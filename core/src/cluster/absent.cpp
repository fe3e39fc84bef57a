// Stands in for mpi.cpp in a build without MPI.

#include <cstdlib>
#include <string_view>

#include <headrace/cluster.hpp>
#include <headrace/error.hpp>

namespace headrace {

Cluster Cluster::join() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* ranks = std::getenv(name); ranks && std::string_view(ranks) != "1")
      throw UsageError("this build has no MPI, so each rank would do the whole job");
  }
  return {};
}

}  // namespace headrace
