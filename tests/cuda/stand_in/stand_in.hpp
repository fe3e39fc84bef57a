#pragma once

// A stand-in for CUDA's runtime. A program that links it runs the CUDA backend's own code on
// several cards, on a machine that has none.
//
// Work in a stream happens as late as CUDA allows: when an event behind it is queried for the
// second time, or when something waits for the stream. Kernels run their CPU halves on the cards'
// memory, which is the host's. A call that breaks one of CUDA's rules, or would hang, aborts the
// program.
//
// A machine is described by words such as "cards=3 busy=1 route=0>2:hangs". A program starts with
// those in HEADRACE_STAND_IN.
//
//   cards=N            0 to 8 cards of 256 MiB with sound peer routes; by default there are 4
//   driver=STATE       absent, old, mismatched or unloaded
//   busy=CARD          another process has it in exclusive mode
//   free=CARD:SIZE     it has only so much memory free; with none, it cannot be opened
//   pascal=CARD        the build has no code for it
//   display=CARD       its watchdog ends a launch after two seconds
//   flips=CARD         every upload to it of more than a page has a wrong bit
//   route=A>B:FAULT    peer copies from A to B are `absent`, or it `hangs`, or it corrupts one
//                      kind: `1d`, `2d`, `3d`, or `kernel1` to `kernel8` by the width of the
//                      elements. A further `:N` lets the first N copies pass.
//   block_us=N         kernels launch their GPU halves, which compute nothing, and each block takes
//                      N microseconds by the events' clock

#include <cstdint>
#include <string_view>

namespace headrace::stand_in {

/// Replaces the machine. Nothing of the one before may be in use.
void install(std::string_view description);

/// Whether this process has made a context on the card.
bool has_context(int card);

/// How many allocations, registrations, streams and events have not been released.
std::int64_t resources_in_use();

}  // namespace headrace::stand_in
