#pragma once

#include "device_codecs/common/deflate_format.hpp"
#include "device_codecs/common/token_chain.hpp"

namespace headrace::device_codecs::deflate {

/// A literal, a match's length, or that match's distance. Each is encoded without the others.
struct Token {
  HEADRACE_HD static Token of_length(int length) {
    return {static_cast<std::uint16_t>(256 + length)};
  }
  HEADRACE_HD static Token of_distance(int distance) {
    return {static_cast<std::uint16_t>(max_distance - 1 + distance)};
  }

  /// Symbols of distances are numbered after those of literals and lengths.
  struct Coded {
    int symbol;
    int extra_bits;
    int extra;
  };

  [[nodiscard]] HEADRACE_HD bool is_literal() const { return value < 256; }
  [[nodiscard]] HEADRACE_HD bool is_distance() const { return value >= max_distance; }

  /// The length or the distance.
  [[nodiscard]] HEADRACE_HD int number() const {
    return value - (is_distance() ? max_distance - 1 : 256);
  }

  [[nodiscard]] HEADRACE_HD Coded coded() const {
    if (is_literal()) return {value, 0, 0};
    const int symbol = is_distance() ? distance_symbol(number()) : length_symbol(number());
    const Range range = is_distance() ? distance_range(symbol) : length_range(symbol);
    return {symbol + (is_distance() ? literal_symbols : 0), range.extra_bits,
            number() - range.base};
  }

  std::uint16_t value;
};

/// Turns a segment of a storage chunk into tokens, one window at a time. It lies in a team's shared
/// memory.
///
/// Every position gets candidates from two hash tables, for short and for long matches. All threads
/// look up before any enters its own position, and the latest position wins, so the result does not
/// depend on their timing. Each thread then parses a stretch, and a TokenChain joins
/// the stretches.
template <class Threads>
class MatchFinder {
 public:
  static constexpr int max_segment_bytes = 64 << 10;
  static constexpr int window = TokenChain<Threads>::window;

  struct Segment {
    const Byte* data;
    int bytes;
    int history;    ///< So many bytes before it belong to its stream. They are at most
                    ///< `max_distance`.
    int row_bytes;  ///< The distance of the array's previous row, or 0 if that is out of reach.
    int period;     ///< The distance of the previous element, which is 1 in a plane.
  };

  /// Calls `take(tokens, count)` for each window, from code that all threads run.
  template <class Take>
  HEADRACE_HD void parse(Threads& team, const Segment& segment, const Take& take) {
    bool has_tables = false;
    bool is_noise = false;
    for (int origin = 0, first = 0; origin < segment.bytes; origin += window) {
      const int count = std::min(segment.bytes - origin, int{window});
      const Byte* data = segment.data + origin;
      if (count == window && origin + segment.history > 0 && is_one_run(team, data)) {
        take(tokens_, list_run(team, data, first));
        first = 0;
        continue;
      }
      const Window in{segment, origin, price_literals(team, data, count)};
      if (!has_tables) start_tables(team, in);
      has_tables = true;
      is_noise ? sample_candidates(team, in, count) : find_candidates(team, in, count);
      is_noise = !team.any([&](int thread) {
        return choose_matches(in, thread * stretch, std::min((thread + 1) * stretch, count));
      });
      if (is_noise) {
        team.for_each(count - first, [&](int i) { tokens_[i] = {data[first + i]}; });
        take(tokens_, std::max(count - first, 0));
        first = 0;
      } else {
        first = chain_.follow(team, first, count, [&](int position) {
          return position + step_at(position);
        }) - count;
        take(tokens_, list_tokens(team, data, count));
      }
    }
  }

 private:
  static constexpr int stretch = TokenChain<Threads>::stretch;
  static constexpr int table_bits = 12;
  static constexpr int table_size = 1 << table_bits;
  /// An entry has a position, and below that further bits of its hash. Those reject most false
  /// candidates without a look at the data.
  static constexpr int tag_bits = 15;
  /// A match of this length is taken without a look at the next position.
  static constexpr int good_length = 16;
  /// From this length on, the previous row is a likelier rival than the short candidate.
  static constexpr int promising_length = 8;
  /// Costs are in eighths of a bit.
  static constexpr int bit = 8;

  struct Key {
    Word stamp;  ///< It is the position as an entry has it, or 0 if too few bytes are left to hash.
    Word short_hash;
    Word long_hash;
    bool short_run;  ///< Whether the bytes of the hash all repeat the element before them.
    bool long_run;
  };

  struct Match {
    int length;
    int distance;
  };

  struct Window {
    [[nodiscard]] HEADRACE_HD bool has_cheap_literals() const { return literal_cost <= 2 * bit; }

    /// Among elements of two bytes nearly every match begins with a high byte, so only those get
    /// candidates. Wider elements would lose up to a fifth of their ratio by that.
    [[nodiscard]] HEADRACE_HD int spacing() const { return segment.period == 2 ? 2 : 1; }

    const Segment& segment;
    int origin;
    int literal_cost;
  };

  /// A value for each position of the window. Threads meet no bank conflict whether they take
  /// neighbouring positions or neighbouring stretches.
  template <class T>
  struct ByPosition {
    HEADRACE_HD T& operator[](unsigned position) {
      return values[position % stretch][position / stretch];
    }

    T values[stretch][Threads::size + sizeof(Word) / sizeof(T)];
  };

  /// Where literals are cheap, only a long match pays and short ones abound. The key is then twice
  /// as long, and the short table rests.
  HEADRACE_HD static Key key_at(const Window& in, int position) {
    const Segment& segment = in.segment;
    if (position + Vector::bytes > segment.bytes || position - segment.period < -segment.history)
      return {};
    const Byte* here = segment.data + position;
    const Word stamp = static_cast<Word>(position + max_distance + 1) << tag_bits;
    const std::uint64_t run = run_at(here, segment.period);
    const auto low = static_cast<Word>(run);
    const auto high = static_cast<Word>(run >> 32);
    if (in.has_cheap_literals()) {
      const auto bytes = load<Vector>(here);
      const auto& [a, b, c, d] = bytes.words;
      const bool short_run = a == low && b == high;
      return {stamp, 0, mixed(mixed(mixed(mixed(0, a), b), c), d), short_run,
              short_run && c == a && d == b};
    }
    const auto bytes = load<std::uint64_t>(here);
    const auto a = static_cast<Word>(bytes);
    const auto b = static_cast<Word>(bytes >> 32);
    return {stamp, mixed(0, a), mixed(mixed(0, a), b), a == low, a == low && b == high};
  }

  /// Returns the next eight bytes as they would be if they repeated the element before.
  HEADRACE_HD static std::uint64_t run_at(const Byte* here, int period) {
    if (period == 1) return here[-1] * 0x0101'0101'0101'0101U;
    if (period == 2) return (here[-2] | here[-1] << 8) * 0x0001'0001'0001'0001U;
    std::uint64_t run = load<std::uint64_t>(here - period) << (64 - 8 * period);
    for (int bits = 8 * period; bits < 64; bits *= 2) run |= run >> bits;
    return run;
  }

  HEADRACE_HD static Word mixed(Word hash, Word bytes) {
    return (funnel(hash, hash, 15) + bytes) * 0x9e37'79b1U;
  }

  HEADRACE_HD static Word tag_of(Word hash) {
    return low_bits(hash >> (32 - table_bits - tag_bits), tag_bits);
  }

  /// Runs stay out of the tables, where all threads would contend for one entry.
  HEADRACE_HD void enter(const Key& key) {
    if (key.stamp == 0 || key.long_run) return;
    if (!key.short_run && key.short_hash != 0)
      atomic_max(short_table_[key.short_hash >> (32 - table_bits)],
                 key.stamp | tag_of(key.short_hash));
    atomic_max(long_table_[key.long_hash >> (32 - table_bits)], key.stamp | tag_of(key.long_hash));
  }

  /// Returns 0 if the table has no candidate.
  HEADRACE_HD static int distance_in(const Word* table, Word hash, Word stamp) {
    const Word entry = table[hash >> (32 - table_bits)];
    const Word distance = (stamp >> tag_bits) - (entry >> tag_bits);
    const bool found = entry != 0 && low_bits(entry, tag_bits) == tag_of(hash);
    return found && stamp != 0 && distance <= max_distance ? static_cast<int>(distance) : 0;
  }

  /// Windows that are one run need no tables, and a whole segment often is.
  HEADRACE_HD void start_tables(Threads& team, const Window& in) {
    team.for_each(table_size, [&](int i) { short_table_[i] = long_table_[i] = 0; });
    team.each([&](int thread) {
      HEADRACE_UNROLL_BY(4)
      for (int position = in.spacing() * thread - in.segment.history + in.spacing() - 1;
           position < 0; position += in.spacing() * Threads::size)
        enter(key_at(in, position));
    });
  }

  HEADRACE_HD Key look_up(const Window& in, int position) {
    const Key key = key_at(in, in.origin + position);
    const int near =
        in.has_cheap_literals() ? 0 : distance_in(short_table_, key.short_hash, key.stamp);
    distances_[position] = key.short_run ? in.segment.period : near;
    long_distances_[position] =
        key.long_run ? 0 : distance_in(long_table_, key.long_hash, key.stamp);
    return key;
  }

  HEADRACE_HD void find_candidates(Threads& team, const Window& in, int count) {
    const int spacing = in.spacing();
    if (spacing > 1) clear_candidates(team);
    typename Threads::template Local<Key> keys;
    for (int first = spacing - 1; first < count; first += spacing * Threads::size) {
      team.each([&](int thread) { keys[thread] = look_up(in, first + spacing * thread); });
      team.each([&](int thread) { enter(keys[thread]); });
    }
  }

  HEADRACE_HD void clear_candidates(Threads& team) {
    team.each([&](int thread) {
      HEADRACE_UNROLL
      for (int i = 0; i < stretch; ++i)
        distances_.values[i][thread] = long_distances_.values[i][thread] = 0;
    });
  }

  /// After a window with no match, one position in four is enough to notice where the noise ends.
  /// They are picked irregularly, so that data of any period meets itself.
  HEADRACE_HD void sample_candidates(Threads& team, const Window& in, int count) {
    clear_candidates(team);
    typename Threads::template Local<Key> keys;
    for (int first = 0; first < count; first += 4 * Threads::size) {
      team.each([&](int thread) {
        const int group = first + 4 * thread;
        const auto square =
            static_cast<Word>(in.origin + group) * static_cast<Word>(in.origin + group);
        const int picked = static_cast<int>(square * 0x9e37'79b1U >> 30) | (in.spacing() - 1);
        keys[thread] = look_up(in, group + picked);
      });
      team.each([&](int thread) { enter(keys[thread]); });
    }
  }

  /// Whether all of a window repeats the byte before it, as the high planes of small numbers do.
  HEADRACE_HD static bool is_one_run(Threads& team, const Byte* data) {
    return !team.any([&](int thread) {
      const Word expected = data[-1] * 0x0101'0101U;
      Word differing = 0;
      for (const Word word :
           load<Vector>(data + static_cast<std::ptrdiff_t>(thread) * stretch).words)
        differing |= word ^ expected;
      return differing != 0;
    });
  }

  HEADRACE_HD int list_run(Threads& team, const Byte* data, int first) {
    const int rest = (window - first) % max_match;
    const int literals = rest < min_match ? rest : 0;
    const int bytes = window - first - literals;
    const int matches = (bytes + max_match - 1) / max_match;
    team.for_each(matches, [&](int i) {
      Token* pair = tokens_ + 2 * static_cast<std::ptrdiff_t>(i);
      pair[0] = Token::of_length(std::min(bytes - i * max_match, int{max_match}));
      pair[1] = Token::of_distance(1);
      if (i < literals) tokens_[2 * matches + i] = {data[0]};
    });
    return 2 * matches + literals;
  }

  /// The base-2 logarithm, in the unit of costs.
  HEADRACE_HD static int logarithm(Word value) {
    const int whole = highest_bit(value);
    return bit * (whole - 1) + static_cast<int>(value * bit >> whole);
  }

  /// Estimates a literal's cost from the entropy of a sample. In noise, short matches turn up by
  /// chance and cost more than the literals that they replace.
  HEADRACE_HD int price_literals(Threads& team, const Byte* data, int count) {
    constexpr int spacing = 9;
    const int samples = (count + spacing - 1) / spacing;
    team.for_each(256, [&](int byte) { sample_[byte] = 0; });
    team.for_each(samples, [&](int i) {
      atomic_add(sample_[data[static_cast<std::ptrdiff_t>(i) * spacing]], 1);
    });
    const int total = team.sum([&](int thread) {
      int cost = 0;
      for (int byte = thread; byte < 256; byte += Threads::size) {
        if (const Word seen = sample_[byte]; seen > 0)
          cost += static_cast<int>(seen) * std::max(logarithm(samples) - logarithm(seen), int{bit});
      }
      return cost;
    });
    return total / samples;
  }

  /// What a match saves over its bytes as literals.
  HEADRACE_HD static int gain_of(const Match& match, int literal_cost) {
    if (match.length < min_match) return 0;
    const int bits = 8 + highest_bit(match.distance);
    return std::min(match.length, int{max_match}) * literal_cost - bits * bit;
  }

  /// After its first step, the comparison goes on from an aligned address.
  HEADRACE_HD static int length_of_match(const Byte* here, int distance, int limit) {
    int length = 0;
    Vector differing = difference(load<Vector>(here), load<Vector>(here - distance));
    for (int next = Vector::bytes - misalignment(here, Vector::bytes); is_zero(differing);
         next += Vector::bytes) {
      if (next >= limit) return limit;
      length = next;
      differing = difference(*reinterpret_cast<const Vector*>(here + length),
                             load<Vector>(here + length - distance));
    }
    int first = 3;
    Word word = differing.words[3];
    HEADRACE_UNROLL
    for (int i = 2; i >= 0; --i) {
      first = differing.words[i] != 0 ? i : first;
      word = differing.words[i] != 0 ? differing.words[i] : word;
    }
    return std::min(length + 4 * first + lowest_bit(word) / 8, limit);
  }

  HEADRACE_HD static Vector difference(const Vector& a, const Vector& b) {
    return {{a.words[0] ^ b.words[0], a.words[1] ^ b.words[1], a.words[2] ^ b.words[2],
             a.words[3] ^ b.words[3]}};
  }

  HEADRACE_HD static bool is_zero(const Vector& vector) {
    return (vector.words[0] | vector.words[1] | vector.words[2] | vector.words[3]) == 0;
  }

  /// A match may pass the longest by a stretch, so that the longest is left of it at every
  /// position.
  HEADRACE_HD Match best_at(const Window& in, int position) {
    const int at = in.origin + position;
    const int limit = std::min(in.segment.bytes - at, max_match + stretch);
    const int near = distances_[position];
    const int far = long_distances_[position];
    Match best{};
    HEADRACE_NO_UNROLL
    for (int turn = 0; turn < 3 && best.length < limit; ++turn) {
      int distance = far != 0 ? far : near;
      if (turn == 1)
        distance = far != 0 && near != far && best.length < promising_length ? near : 0;
      if (turn == 2) {
        const int row = in.segment.row_bytes;
        distance = best.length >= promising_length && row != best.distance &&
                           row <= at + in.segment.history
                       ? row
                       : 0;
      }
      if (distance == 0) continue;
      const Match match{length_of_match(in.segment.data + at, distance, limit), distance};
      if (gain_of(match, in.literal_cost) > gain_of(best, in.literal_cost)) best = match;
    }
    return best;
  }

  /// Parses a stretch as if a token began at its start. A short match gives way to a better one at
  /// the next position. The positions within a match get what is left of it, in case the chain
  /// arrives there.
  /// @return whether any position has a match.
  HEADRACE_HD bool choose_matches(const Window& in, int position, int end) {
    bool found = false;
    for (Match match{}; position < end;) {
      const int next = match.length > 0 ? position + 1 : first_candidate(position, end);
      const Match rival = next < end && match.length < good_length ? best_at(in, next) : Match{};
      if (match.length > 0 && gain_of(rival, in.literal_cost) <= gain_of(match, in.literal_cost)) {
        position = record(match, position, end);
        found = true;
        match = {};
        continue;
      }
      if (match.length > 0) distances_[position] = 0;
      match = rival;
      position = next;
      if (match.length == 0 && position < end) distances_[position++] = 0;
    }
    return found;
  }

  HEADRACE_HD int first_candidate(int position, int end) {
    while (position < end && (distances_[position] | long_distances_[position]) == 0) ++position;
    return position;
  }

  /// @return the first position that the match leaves.
  HEADRACE_HD int record(Match match, int position, int end) {
    for (; position < end && match.length > 0; ++position, --match.length) {
      distances_[position] = match.length >= min_match ? match.distance : 0;
      lengths_[position] = std::min(match.length, int{max_match}) - min_match;
    }
    return position;
  }

  /// Returns the bytes that a token at this position takes.
  HEADRACE_HD int step_at(int position) {
    return distances_[position] > 0 ? lengths_[position] + min_match : 1;
  }

  HEADRACE_HD int list_tokens(Threads& team, const Byte* data, int count) {
    typename Threads::template Local<Word> starts;
    typename Threads::template Local<int> before;
    // Each token sets a bit for its place in the stretch, and a match another one 16 higher.
    const int total = team.scan(before, [&](int thread) {
      Word bits = 0;
      const int end = std::min((thread + 1) * stretch, count);
      for (int position = chain_.entries[thread]; position < end;) {
        const int length = step_at(position);
        bits |= (length > 1 ? 0x1'0001U : 1U) << position % stretch;
        position += length;
      }
      return count_ones(starts[thread] = bits);
    });
    team.each([&](int thread) {
      Token* next = tokens_ + before[thread];
      for (Word left = starts[thread] & 0xffff; left != 0; left &= left - 1) {
        const int position = thread * stretch + lowest_bit(left);
        if ((starts[thread] >> stretch & left & (0 - left)) == 0) {
          *next++ = {data[position]};
          continue;
        }
        *next++ = Token::of_length(step_at(position));
        *next++ = Token::of_distance(distances_[position]);
      }
    });
    return total;
  }

  Word short_table_[table_size];
  Word long_table_[table_size];
  ByPosition<std::uint16_t> distances_;  ///< The short candidates, and then the chosen matches.
  ByPosition<Byte> lengths_;
  /// These are used one after the other.
  union {
    Word sample_[256];
    ByPosition<std::uint16_t> long_distances_;
    TokenChain<Threads> chain_;
    Token tokens_[window + 1];
  };
};

}  // namespace headrace::device_codecs::deflate
