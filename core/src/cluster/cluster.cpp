#include <algorithm>
#include <array>
#include <climits>
#include <exception>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include <headrace/detail/network.hpp>
#include <headrace/error.hpp>

namespace headrace {
namespace {

/// The first byte of what a rank brings to a collective. From `failed` on, they count through
/// `kinds`.
enum Status : char { well, aborted, leaving, failed };

struct Kind {
  bool (*includes)(const Error*);
  std::exception_ptr (*make)(const std::string& message);
};

template <class E>
constexpr Kind kind{[](const Error* error) { return dynamic_cast<const E*>(error) != nullptr; },
                    [](const std::string& message) {
                      if constexpr (std::is_same_v<E, Cancelled>) {
                        return std::make_exception_ptr(Cancelled());
                      } else {
                        return std::make_exception_ptr(E(message));
                      }
                    }};

constexpr std::array kinds{kind<UsageError>,  kind<IoError>,     kind<DeviceError>,
                           kind<BudgetError>, kind<KernelError>, kind<ValueError>,
                           kind<Cancelled>,   kind<Error>};

std::string word_of(const Error& error) {
  const auto* own = std::ranges::find_if(kinds, [&](Kind each) { return each.includes(&error); });
  return static_cast<char>(failed + (own - kinds.begin())) + std::string(error.what());
}

}  // namespace

/// There is one kind of collective, so a rank that has failed can attend whichever the others
/// reach.
class Cluster::Collectives {
 public:
  explicit Collectives(std::unique_ptr<detail::Network> network) : network_(std::move(network)) {}
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;

  ~Collectives() {
    const std::string farewell{leaving};
    try {
      while (std::ranges::count(meet(farewell), farewell) < network_->size()) {
      }
    } catch (const IoError&) {
      // The ranks that are lost cannot be waited for, and the work is over either way.
      return;
    }
  }

  [[nodiscard]] detail::Network& network() const { return *network_; }

  std::vector<std::string> gather(const std::string& own) {
    if (verdict_) std::rethrow_exception(verdict_());
    std::vector<std::string> words = meet(static_cast<char>(well) + own);
    if (const Verdict verdict = verdict_on(words)) {
      if (depth_ > 0) verdict_ = verdict;
      std::rethrow_exception(verdict());
    }
    for (std::string& word : words) word.erase(0, 1);
    return words;
  }

  void together(const std::function<void()>& body) {
    ++depth_;
    try {
      body();
      gather({});
    } catch (Error& error) {
      confess(word_of(error), &error);
    } catch (const std::exception& error) {
      confess(word_of(Error(error.what())));
    } catch (const detail::Abort&) {
      confess({aborted});
    } catch (...) {
      confess(word_of(Error("it threw something that is no std::exception")));
    }
    const Verdict verdict = verdict_;
    if (--depth_ < std::max(shallowest_, 1)) verdict_ = nullptr;
    if (verdict) std::rethrow_exception(verdict());
  }

 private:
  /// Makes the exception anew, since each that is thrown gathers places on its way up.
  using Verdict = std::function<std::exception_ptr()>;

  std::vector<std::string> meet(const std::string& own) {
    if (own[0] >= failed) network_->broadcast_abort();
    std::vector<std::string> words = network_->gather(own + static_cast<char>(depth_));
    shallowest_ = depth_;
    for (int rank = 0; rank < network_->size(); ++rank) {
      shallowest_ = std::min<int>(shallowest_, words[rank].back());
      words[rank].pop_back();
      if (words[rank][0] >= failed && rank != network_->rank()) network_->clear_abort(rank);
    }
    return words;
  }

  /// Unless the others know already.
  void confess(const std::string& word, Error* caught = nullptr) {
    try {
      if (!verdict_) verdict_ = verdict_on(meet(word), caught);
    } catch (const IoError& lost) {
      verdict_ = std::bind_front(kind<IoError>.make, std::string(lost.what()));
    }
  }

  /// @param caught stays the verdict if it is the cause, since it may hold more than its message.
  [[nodiscard]] Verdict verdict_on(const std::vector<std::string>& words,
                                   Error* caught = nullptr) const {
    const auto cause =
        std::ranges::find_if(words, [](const std::string& word) { return word[0] >= leaving; });
    if (cause == words.end()) return nullptr;
    const std::string place = fmt::format("rank {}", cause - words.begin());
    if (cause->front() == leaving)
      return std::bind_front(kind<Error>.make, place + " has left the cluster");

    const bool is_named =
        std::ranges::count(words, *cause) < std::ssize(words) && *cause != word_of(Cancelled());
    if (caught && words[network_->rank()] == *cause) {
      if (is_named) caught->locate(place);
      return [own = std::current_exception()] { return own; };
    }
    return std::bind_front(kinds.at(cause->front() - failed).make,
                           (is_named ? place + ": " : "") + cause->substr(1));
  }

  std::unique_ptr<detail::Network> network_;
  int depth_ = 0;       ///< How deeply calls of `together` are nested.
  int shallowest_ = 0;  ///< The least depth of any rank at the last collective.
  Verdict verdict_;     ///< What all ranks know, until they have left that depth.
};

Cluster::Cluster(std::unique_ptr<detail::Network> network)
    : collectives_(std::make_shared<Collectives>(std::move(network))) {}

int Cluster::rank() const { return collectives_ ? network()->rank() : 0; }

int Cluster::size() const { return collectives_ ? network()->size() : 1; }

std::vector<std::string> Cluster::gather(const std::string& own) const {
  return size() > 1 ? collectives_->gather(own) : std::vector{own};
}

void Cluster::together(const std::function<void()>& body) const {
  size() > 1 ? collectives_->together(body) : body();
}

detail::Network* Cluster::network() const {
  return collectives_ ? &collectives_->network() : nullptr;
}

std::string detail::machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

detail::Neighbours detail::neighbours(const Cluster& cluster, const std::string& key) {
  const std::vector<std::string> keys = cluster.gather(machine_name() + '\n' + key);
  const auto own = keys.begin() + cluster.rank();
  return {static_cast<int>(std::count(keys.begin(), own, *own)),
          static_cast<int>(std::ranges::count(keys, *own))};
}

std::int64_t detail::least(const Cluster& cluster, std::int64_t own) {
  for (const std::string& number : cluster.gather(std::to_string(own)))
    own = std::min<std::int64_t>(own, std::stoll(number));
  return own;
}

}  // namespace headrace
