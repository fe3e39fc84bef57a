#pragma once

#include <functional>
#include <thread>

#include "dense.hpp"
#include "dice.hpp"
#include "test_device.hpp"

namespace headrace::test {

using MakeRuntime = std::function<Runtime(const RuntimeOptions&, int devices, Dice&)>;

/// Test devices with every kind of peer link, of which one may be slow, share a card or be the CPU.
inline Runtime runtime_on_mixed_devices(const RuntimeOptions& options, int count, Dice& dice) {
  const int slow = dice.between(0, 2L * count);
  const TestDevices cards = linked_cards(
      count, [&](int, int) { return static_cast<TestDevice::PeerLink>(dice.between(0, 3)); },
      [slow](int card, TestDevice::Operation operation, int /*number*/) {
        if (card == slow && operation == TestDevice::Operation::launch) {
          std::this_thread::sleep_for(std::chrono::milliseconds(6));
        }
      });
  if (dice.one_in(3)) cards.back()->share_card_of(*cards[0]);
  detail::Devices devices = as_devices(cards);
  if (dice.one_in(3)) devices[dice.between(0, count - 1)] = detail::open_devices("cpu")[0];
  return runtime_with(devices, options);
}

/// Doubles the options' device budget until a job fits, and returns that runtime.
inline Runtime runtime_for(const Job& job, RuntimeOptions& options,
                           const std::function<Runtime()>& make) {
  for (;; options.device_memory = 2 * options.device_memory.value_or(0)) {
    try {
      Runtime runtime = make();
      std::ignore = runtime.plan(job);
      return runtime;
    } catch (const BudgetError&) {
      if (options.device_memory.value_or(GiB) >= GiB) throw;
    }
  }
}

/// Writes into an array that is there already, so that the ranks of a cluster can fill one
/// together.
template <class T>
class SharedSink final : public Sink {
 public:
  explicit SharedSink(Dense<T>& whole) : Sink("a share"), whole_(whole) {}

  [[nodiscard]] bool spans_ranks() const override { return true; }
  void begin(const Delivery& delivery) override { ASSERT_EQ(delivery.shape, whole_.shape); }
  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    auto* data = std::as_writable_bytes(std::span(whole_.values)).data();
    copy_box({data, piece.dtype, Box::whole(whole_.shape)}, piece, piece.box);
  }

 private:
  Dense<T>& whole_;
};

template <class T>
Dense<T> zeros(const Shape& shape) {
  return {shape, std::vector<T>(shape.product())};
}

template <class T>
std::shared_ptr<Sink> into(Dense<T>& whole) {
  return std::make_shared<SharedSink<T>>(whole);
}

/// A struct that is no power of two in size, and stands for the number from which it is made.
struct Triple {
  HEADRACE_HD static Triple of(int number) { return {number, 2 * number, 2 * number}; }
  [[nodiscard]] HEADRACE_HD int number() const { return x + y - z; }
  bool operator==(const Triple&) const = default;

  int x;
  int y;
  int z;
};

struct ToTriple {
  HEADRACE_HD Triple operator()(int number) const { return Triple::of(number); }
};

struct FromTriple {
  HEADRACE_HD int operator()(Triple triple) const { return triple.number(); }
};

}  // namespace headrace::test
