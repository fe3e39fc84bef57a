#include <csignal>
#include <cstdlib>
#include <iostream>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <headrace/calc.hpp>
#include <headrace/error.hpp>

#include "command_line.hpp"
#include "interrupt.hpp"
#include "run_job.hpp"
#include "run_study.hpp"
#include "text.hpp"

namespace {

using namespace headrace;

/// Every queue makes a context slower to create. Copies lose nothing by sharing theirs, as they
/// share an engine anyway; the kernels of several devices on one card do.
void choose_cuda_queues(const std::string& devices) {
  setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "2", 0);
  if (devices.find_first_of(",/") != std::string::npos)
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
}

/// CUDA loads a kernel that is first used in mid-run only once the card is idle, and holds up all
/// copies until then. That costs a job that decodes on the card more than loading them all does.
void load_kernels_at_once() { setenv("CUDA_MODULE_LOADING", "EAGER", 0); }

/// An output keeps all of its shards open, and a source of many files reads faster with many of
/// those.
void make_room_for_descriptors() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Once there are threads, each doubling of Linux's table stalls them all for many milliseconds.
  constexpr int ample = 511;
  close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, ample));
}

void perform(const cli::Request& request) {
  if ((request.command || request.study) && request.runtime.cluster.size() > 1)
    throw UsageError(
        "info, doctor, check and scale run in one process; leave out mpirun, or add --alone");
  if (request.command) {
    request.command(request);
  } else if (request.study && !request.plan) {
    cli::run_study(request, *request.study);
  } else {
    cli::run_job(request);
  }
}

}  // namespace

int main(int argc, char** argv) {
  // A limit on file sizes is then an error like any other, after which the job cleans up.
  std::signal(SIGXFSZ, SIG_IGN);
  make_room_for_descriptors();
  cli::stop_on_interrupt();

  // It outlives the message: mpirun ends all ranks as soon as one exits with a failure.
  Cluster cluster;
  const auto fail = [](const std::exception& error, int status, bool has_lines = false) {
    cli::say_last_words(cli::printable(error.what(), has_lines));
    return status;
  };
  try {
    if (auto request = cli::parse_command_line({argv + 1, argv + argc})) {
      choose_cuda_queues(request->runtime.devices);
      load_kernels_at_once();
      if (!request->alone) request->runtime.cluster = cluster = Cluster::join();
      if (cluster.rank() > 0) cli::waive_last_words();
      cluster.together([&] { perform(*request); });
    }
    if (!std::cout.flush()) throw IoError("could not write to standard output");
    return 0;
  } catch (const Cancelled& error) {
    return fail(error, 130);
  } catch (const ExpressionError& error) {
    return fail(error, 2, true);
  } catch (const UsageError& error) {
    return fail(error, 2);
  } catch (const std::exception& error) {
    return fail(error, 1);
  }
}
