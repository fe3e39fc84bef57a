#include "list_consumer.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/forwarding_sink.hpp>

#include "scratch_folder.hpp"

namespace headrace::detail {
namespace {

class ListConsumer final : public ForwardingSink {
 public:
  ListConsumer(std::shared_ptr<ListStore> store, const Resources& resources,
               std::int64_t host_bytes, std::function<void(const ListRows&)> use)
      : ForwardingSink(store),
        store_(std::move(store)),
        resources_(resources),
        bytes_left_(host_bytes),
        use_(std::move(use)) {}

  void begin(const Delivery& delivery) override {
    stop_ = delivery.stop;
    store_->begin(delivery);
  }

  void finish() override {
    use_({*store_->sorted(stop_), std::bind_front(&ListConsumer::allocate, this), stop_});
    store_->clear();
  }

 private:
  std::shared_ptr<std::byte> allocate(std::int64_t wanted) {
    const std::int64_t bytes = round_up(std::max<std::int64_t>(wanted, 1), page_bytes);
    if (bytes > bytes_left_) return map_scratch(bytes);
    bytes_left_ -= bytes;
    const auto held = std::make_shared<std::pair<Allocation, Meter::Charge>>(
        allocate_pages(bytes), resources_.host_meter->charge(bytes));
    return {held, held->first.get()};
  }

  [[nodiscard]] std::shared_ptr<std::byte> map_scratch(std::int64_t bytes) const {
    const Descriptor file = create_nameless(resources_.scratch_folder());
    // A store to a page that the disk has no room for would end the process.
    errno = posix_fallocate(file.number(), 0, bytes);
    if (errno != 0) throw_system_error("reserve " + format_bytes(bytes) + " of scratch");
    Mapping mapping = file.map(bytes, PROT_READ | PROT_WRITE);
    if (!mapping) throw_system_error("map a scratch file");
    return mapping;
  }

  std::shared_ptr<ListStore> store_;
  const Resources& resources_;
  std::int64_t bytes_left_;
  std::function<void(const ListRows&)> use_;
  std::stop_token stop_;
};

}  // namespace

std::shared_ptr<Sink> list_consumer(std::shared_ptr<ListStore> store, const Resources& resources,
                                    std::int64_t host_bytes,
                                    std::function<void(const ListRows&)> use) {
  return std::make_shared<ListConsumer>(std::move(store), resources, host_bytes, std::move(use));
}

}  // namespace headrace::detail
