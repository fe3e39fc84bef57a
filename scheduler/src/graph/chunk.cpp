#include <fmt/format.h>

#include <headrace/chunk.hpp>
#include <headrace/error.hpp>
#include <headrace/for_each.hpp>

namespace headrace {

Chunk Chunk::nested(const Box& box, std::int64_t step) const {
  detail::Call call = call_;
  call.box = box;
  call.scratch = call.scratch.subspan(used());
  call.step = step;
  return Chunk(std::move(call));
}

std::byte* Chunk::take(std::int64_t bytes) {
  const std::int64_t begin = used();
  if (bytes < 0 || begin + bytes > std::ssize(call_.scratch)) {
    throw KernelError(fmt::format("took {} bytes of scratch for a chunk of {}, but declared {}",
                                  begin + bytes, to_string(box().shape), call_.scratch.size()));
  }
  if (bytes == 0) return nullptr;
  ends_[&call_.scratch[begin]] = begin + bytes;
  return &call_.scratch[begin];
}

void Chunk::release(const void* scratch) { ends_.erase(scratch); }

void detail::throw_not_compiled_for_gpu(const char* function) {
  throw KernelError(fmt::format(
      "{} was called on a GPU from a file that nvcc has not compiled; move the kernel to a .cu "
      "file, or give its step .runs_on = compiled_for",
      function));
}

void detail::require_indices(const Box& box, int indices) {
  if (box.rank() == indices) return;
  throw KernelError(fmt::format(
      "for_each was given a box of {} axes, but its body takes {} indices", box.rank(), indices));
}

detail::StateKey detail::StateKeys::key_of(const std::type_info& type,
                                           std::span<const std::byte> bytes) {
  auto& numbers = numbers_[type];
  const std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return {type, numbers.try_emplace(text, numbers.size()).first->second};
}

}  // namespace headrace
