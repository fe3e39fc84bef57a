#include "test_device.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <random>

#include <headrace/detail/host_memory.hpp>

#include "runtime_factory.hpp"

namespace headrace::test {
namespace {

using detail::Clock;
using detail::Interval;

constexpr std::byte poison{0xfd};

class FutureEvent final : public detail::Event {
 public:
  explicit FutureEvent(std::shared_future<Interval> future) : future_(std::move(future)) {}
  void wait() const noexcept override { future_.wait(); }
  [[nodiscard]] Interval result() const override { return future_.get(); }

 private:
  std::shared_future<Interval> future_;
};

/// Which card owns an address, as unified addressing knows it.
class AddressSpace {
 public:
  void add(const std::byte* data, std::int64_t bytes, const std::string& card) {
    const std::scoped_lock lock(mutex_);
    allocations_[data] = {data + bytes, card};
  }

  void remove(const std::byte* data) {
    const std::scoped_lock lock(mutex_);
    allocations_.erase(data);
  }

  /// Empty for host memory.
  [[nodiscard]] std::string card_of(const ConstBlock& block) const {
    const std::scoped_lock lock(mutex_);
    const auto found = allocations_.lower_bound(block.data);
    if (found == allocations_.end() || block.data >= found->second.first) return {};
    const auto& [end, card] = found->second;
    if (block.data + block.bytes() > end) throw std::logic_error("a block passes its allocation");
    return card;
  }

 private:
  mutable std::mutex mutex_;
  std::map<const std::byte*, std::pair<const std::byte*, std::string>, std::greater<>> allocations_;
};

AddressSpace address_space;
std::atomic<int> cards_made = 0;

}  // namespace

class TestDevice::AsyncStream final : public detail::Stream {
 public:
  explicit AsyncStream(TestDevice& device)
      : device_(device),
        random_(device.seed_++),
        thread_([this](const std::stop_token& stop) { serve(stop); }) {}

  detail::EventPtr copy(const Block& to, const ConstBlock& from, const Box& part) override {
    if (!to.box.contains(part) || !from.box.contains(part)) {
      throw std::logic_error("a copy must lie within its blocks");
    }
    const auto ends = [to, from] {
      return std::pair(address_space.card_of(to), address_space.card_of(from));
    };
    const auto [target, origin] = ends();
    if ((origin.empty() ? target : origin) != device_.info_.card) {
      throw std::logic_error("a copy is on the stream of another card");
    }
    const PeerLink link = device_.link_for(target);
    const Operation outward = target.empty() ? Operation::download : Operation::exchange;
    return enqueue(origin.empty() ? Operation::upload : outward, [=, before = ends()] {
      if (ends() != before) throw std::logic_error("a copy has outlasted its memory");
      if (link != PeerLink::delivers_nothing) copy_box(to, from, part);
      if (link == PeerLink::flips_a_bit) *to.address_of(part.origin) ^= std::byte{4};
    });
  }

  detail::EventPtr launch(std::function<void(const detail::Executor&)> kernels) override {
    return enqueue(Operation::launch, [kernels = std::move(kernels)] { kernels({}); });
  }

  void drain() noexcept override {
    add([] { return Interval{}; })->wait();
  }

 private:
  detail::EventPtr enqueue(Operation operation, std::function<void()> body) {
    return add([this, operation, body = std::move(body)] {
      const auto begin = Clock::now();
      if (random_() % 4 == 0)
        std::this_thread::sleep_for(std::chrono::microseconds(random_() % 200));
      device_.announce(operation);
      body();
      return Interval{begin, Clock::now()};
    });
  }

  detail::EventPtr add(std::function<Interval()> work) {
    device_.bind();
    std::packaged_task<Interval()> task(std::move(work));
    auto event = std::make_shared<FutureEvent>(task.get_future());
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    arrived_.notify_one();
    return event;
  }

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (arrived_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  TestDevice& device_;
  std::mt19937_64 random_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::packaged_task<Interval()>> tasks_;
  std::jthread thread_;
};

TestDevice::TestDevice(std::uint64_t seed, Hook hook)
    : info_{.name = "test device",
            .card = "card " + std::to_string(cards_made++),
            .staged = true,
            .copy_engines = 2,
            .multiprocessors = 100,
            .zero_copy = true},
      seed_(seed),
      hook_(std::move(hook)) {}

void TestDevice::bind() const {
  const std::scoped_lock lock(mutex_);
  threads_.insert(std::this_thread::get_id());
}

bool TestDevice::has_had_this_thread() const {
  const std::scoped_lock lock(mutex_);
  return threads_.contains(std::this_thread::get_id());
}

detail::Allocation TestDevice::allocate(std::int64_t bytes) {
  bind();
  announce(Operation::allocation);
  const auto pages = std::make_shared<detail::Allocation>(detail::allocate_pages(bytes));
  std::fill_n(pages->get(), bytes, poison);
  address_space.add(pages->get(), bytes, info_.card);
  peak_bytes_ = std::max(peak_bytes_.load(), allocated_bytes_ += bytes);
  return {pages->get(), [this, pages, bytes](std::byte* data) {
            address_space.remove(data);
            allocated_bytes_ -= bytes;
            *pages = nullptr;
          }};
}

std::unique_ptr<detail::Stream> TestDevice::make_stream(detail::StreamUse /*use*/) {
  bind();
  return std::make_unique<AsyncStream>(*this);
}

detail::Pinning TestDevice::pin(const void* data, std::int64_t bytes) {
  bind();
  return bytes <= most_pinned_ ? detail::Pinning(data, [](const void*) {}) : nullptr;
}

bool TestDevice::enable_peer(const Device& peer) {
  bind();
  const std::string& card = peer.info().card;
  if (card == info_.card) throw std::logic_error("a card cannot be its own peer");
  if (!links_.contains(card) || links_.at(card) == PeerLink::absent) return false;
  const std::scoped_lock lock(mutex_);
  enabled_.insert(card);
  return true;
}

void TestDevice::disable_peer(const Device& peer) {
  const std::scoped_lock lock(mutex_);
  enabled_.erase(peer.info().card);
}

bool TestDevice::has_enabled(const Device& peer) const {
  const std::scoped_lock lock(mutex_);
  return enabled_.contains(peer.info().card);
}

TestDevice::PeerLink TestDevice::link_for(const std::string& card) const {
  if (card.empty() || card == info_.card) return PeerLink::sound;
  const std::scoped_lock lock(mutex_);
  if (!enabled_.contains(card)) throw std::logic_error("a copy goes to a peer that is not enabled");
  return links_.at(card);
}

void TestDevice::announce(Operation operation) {
  const int number = counts_.at(static_cast<std::size_t>(operation))++;
  if (hook_) hook_(operation, number);
}

TestDevices linked_cards(int count, const std::function<TestDevice::PeerLink(int, int)>& link,
                         const std::function<void(int, TestDevice::Operation, int)>& hook) {
  TestDevices cards;
  for (int card = 0; card < count; ++card) {
    cards.push_back(std::make_shared<TestDevice>(
        100 * card, hook ? TestDevice::Hook(std::bind_front(hook, card)) : nullptr));
  }
  for (int from = 0; from < count; ++from) {
    for (int to = 0; to < count; ++to) cards[from]->link_to(*cards[to], link(from, to));
  }
  return cards;
}

Runtime runtime_with(detail::Devices devices, const RuntimeOptions& options) {
  return detail::RuntimeFactory::on(std::move(devices), options);
}

Runtime runtime_on(const TestDevices& cards, RuntimeOptions options) {
  if (!options.host_memory) options.host_memory = 16 * MiB;
  options.threads = 3;
  return runtime_with(as_devices(cards), options);
}

}  // namespace headrace::test
