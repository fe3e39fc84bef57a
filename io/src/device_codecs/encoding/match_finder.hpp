#pragma once

#include "device_codecs/common/token_chain.hpp"
#include "token.hpp"

namespace headrace::device_codecs::deflate {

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
      const int lead = misalignment(segment.data, Vector::bytes);
      const Window in{segment, segment.data - lead, lead, origin,
                      price_literals(team, data, count)};
      if (!has_tables) start_tables(team, in);
      has_tables = true;
      is_noise ? sample_candidates(team, in, count) : find_candidates(team, in, count);
      Places matches;
      is_noise = !team.any([&](int thread) {
        return (matches[thread] = choose_matches(in, thread, count - thread * stretch)) != 0;
      });
      if (is_noise) {
        team.for_each(count - first, [&](int i) { tokens_[i] = {data[first + i]}; });
        take(tokens_, std::max(count - first, 0));
        first = 0;
      } else {
        first = chain_.follow(team, first, count, [&](unsigned position) {
          const int thread = position / stretch;
          const int place = position % stretch;
          const bool has_match = (matches[thread] >> place & 1) != 0;
          return static_cast<int>(position) + (has_match ? length_at(thread, place) : 1);
        }) - count;
        take(tokens_, list_tokens(team, data, count, matches));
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

  /// Each thread has a bit for each place in its stretch.
  using Places = Threads::template Local<Word>;

  struct Key {
    Word stamp;  ///< It is the position as an entry has it.
    Word short_hash;
    Word long_hash;
    Word short_change;  ///< It is 0 if the bytes of the hash all repeat the element before them.
    Word long_change;
  };

  struct Match {
    int length;
    int distance;
    int gain;  ///< What it saves over its bytes as literals.
  };

  struct Window {
    [[nodiscard]] HEADRACE_HD bool has_cheap_literals() const { return literal_cost <= 2 * bit; }

    /// Among elements of two bytes nearly every match begins with a high byte, so only those get
    /// candidates. Wider elements would lose up to a fifth of their ratio by that.
    [[nodiscard]] HEADRACE_HD int spacing() const { return segment.period == 2 ? 2 : 1; }

    [[nodiscard]] HEADRACE_HD bool can_hash(int position) const {
      return position + Vector::bytes <= segment.bytes &&
             position - segment.period >= -segment.history;
    }

    const Segment& segment;
    const Byte* base;  ///< It is aligned to a Vector, and lies `lead` bytes before the segment.
    int lead;
    int origin;
    int literal_cost;
  };

  /// A value for each position of the window. Threads meet no bank conflict whether they take
  /// neighbouring positions or neighbouring stretches.
  template <class T>
  struct ByPosition {
    HEADRACE_HD T& operator[](unsigned position) {
      return of(position / stretch, position % stretch);
    }
    HEADRACE_HD T& of(unsigned thread, unsigned place) { return values[place][thread]; }

    T values[stretch][Threads::size + sizeof(Word) / sizeof(T)];
  };

  /// Where literals are cheap, only a long match pays and short ones abound. The key is then twice
  /// as long, and the short table rests.
  HEADRACE_HD static Key key_at(const Window& in, int position) {
    const Word stamp = static_cast<Word>(position + max_distance + 1) << tag_bits;
    const auto around = load<Vector>(in.base, in.lead + position - 8);
    const auto& [earlier, latest, a, b] = around.words;
    // These digits pick the next eight bytes as they would be if they repeated the element before.
    const Word repeating = 0x7654'3210U | (8 - in.segment.period) * 0x1111'1111U;
    const Word a_change = a ^ permuted(earlier, latest, repeating);
    const Word both_change = a_change | (b ^ permuted(earlier, latest, repeating >> 16));
    const Word hash = mixed(mixed(0, a), b);
    if (!in.has_cheap_literals()) return {stamp, mixed(0, a), hash, a_change, both_change};
    const auto more = load<std::uint64_t>(in.base, in.lead + position + 8);
    const auto c = static_cast<Word>(more);
    const auto d = static_cast<Word>(more >> 32);
    return {stamp, 0, mixed(mixed(hash, c), d), both_change, both_change | (c ^ a) | (d ^ b)};
  }

  HEADRACE_HD static Word mixed(Word hash, Word bytes) {
    return (funnel(hash, hash, 15) + bytes) * 0x9e37'79b1U;
  }

  HEADRACE_HD static Word tag_of(Word hash) {
    return low_bits(hash >> (32 - table_bits - tag_bits), tag_bits);
  }

  /// Runs stay out of the tables, where all threads would contend for one entry.
  HEADRACE_HD void enter(const Key& key) {
    if (key.long_change == 0) return;
    if (key.short_change != 0 && key.short_hash != 0)
      atomic_max(short_table_[key.short_hash >> (32 - table_bits)],
                 key.stamp | tag_of(key.short_hash));
    atomic_max(long_table_[key.long_hash >> (32 - table_bits)], key.stamp | tag_of(key.long_hash));
  }

  /// Returns 0 if the table has no candidate.
  HEADRACE_HD static int distance_in(const Word* table, Word hash, Word stamp) {
    // The rotation puts any difference of the tags above the distance. An empty entry is too far.
    const Word difference = (stamp | tag_of(hash)) - table[hash >> (32 - table_bits)];
    const Word distance = funnel(difference, difference, tag_bits);
    return distance <= max_distance ? static_cast<int>(distance) : 0;
  }

  /// Windows that are one run need no tables, and a whole segment often is.
  HEADRACE_HD void start_tables(Threads& team, const Window& in) {
    team.for_each(table_size, [&](int i) { short_table_[i] = long_table_[i] = 0; });
    team.each([&](int thread) {
      HEADRACE_UNROLL_BY(4)
      for (int position = in.spacing() * thread - in.segment.history + in.spacing() - 1;
           position < 0; position += in.spacing() * Threads::size) {
        if (in.can_hash(position)) enter(key_at(in, position));
      }
    });
  }

  HEADRACE_HD Key look_up(const Window& in, int position) {
    if (!in.can_hash(in.origin + position)) {
      distances_[position] = long_distances_[position] = 0;
      return {};
    }
    const Key key = key_at(in, in.origin + position);
    const int near =
        in.has_cheap_literals() ? 0 : distance_in(short_table_, key.short_hash, key.stamp);
    const int far = distance_in(long_table_, key.long_hash, key.stamp);
    distances_[position] = key.short_change == 0 ? in.segment.period : near;
    long_distances_[position] = key.long_change == 0 ? 0 : far;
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
        distances_.of(thread, i) = long_distances_.of(thread, i) = 0;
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

  /// After its first step, the comparison goes on from an aligned address.
  HEADRACE_HD static int length_of_match(const Byte* base, int here, int distance, int limit) {
    int length = 0;
    Vector differing = difference(load<Vector>(base, here), load<Vector>(base, here - distance));
    for (int next = (here | (Vector::bytes - 1)) + 1; is_zero(differing); next += Vector::bytes) {
      length = next - here;
      if (length >= limit) return limit;
      differing = difference(*reinterpret_cast<const Vector*>(base + next),
                             load<Vector>(base, next - distance));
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
  HEADRACE_HD Match best_at(const Window& in, int thread, int place) {
    const int at = in.origin + thread * stretch + place;
    const int limit = std::min(in.segment.bytes - at, max_match + stretch);
    Match best{};
    const auto consider = [&](int distance) {
      const int length = length_of_match(in.base, in.lead + at, distance, limit);
      const int gain =
          std::min(length, int{max_match}) * in.literal_cost - (8 + highest_bit(distance)) * bit;
      if (length >= min_match && gain > best.gain) best = {length, distance, gain};
    };
    const int near = distances_.of(thread, place);
    const int far = long_distances_.of(thread, place);
    const int row = in.segment.row_bytes;
    consider(far != 0 ? far : near);
    if (far != 0 && near != 0 && near != far && best.length < promising_length) consider(near);
    if (best.length >= promising_length && best.length < limit && row != 0 &&
        row != best.distance && row <= at + in.segment.history)
      consider(row);
    return best;
  }

  /// Has a bit for each of the first `count` places of a stretch.
  HEADRACE_HD static Word places_below(int count) {
    return (1U << std::clamp(count, 0, int{stretch})) - 1;
  }

  /// Parses the first `count` places of a stretch as if a token began at its start. A short match
  /// gives way to a better one at the next place. Each turn of the loop tries one place, so that
  /// the threads of a warp compare together.
  /// @return a bit for each place that has a match.
  HEADRACE_HD Word choose_matches(const Window& in, int thread, int count) {
    Word untried = 0;
    HEADRACE_UNROLL
    for (int place = 0; place < stretch; ++place) {
      if ((distances_.of(thread, place) | long_distances_.of(thread, place)) != 0)
        untried |= 1U << place;
    }
    untried &= places_below(count);
    if (untried == 0) return 0;

    Word starts = 0;
    Match match{};
    for (int start = 0; untried != 0;) {
      const int place = lowest_bit(untried);
      untried &= untried - 1;
      if (const Match rival = best_at(in, thread, place); rival.gain > match.gain) {
        match = rival;
        start = place;
        if (match.length < good_length && (untried >> place & 2) != 0) continue;
      }
      if (match.length == 0) continue;
      starts |= 1U << start;
      distances_.of(thread, start) = match.distance;
      long_distances_.of(thread, start) = match.length;
      untried &= ~places_below(start + match.length);
      match = {};
    }
    return spread_matches(thread, starts);
  }

  /// The places within a match get what is left of it, in case the chain arrives there.
  HEADRACE_HD Word spread_matches(int thread, Word starts) {
    Word matches = 0;
    int length = 0;
    int distance = 0;
    HEADRACE_UNROLL
    for (int place = 0; place < stretch; ++place, --length) {
      if ((starts >> place & 1) != 0) {
        distance = distances_.of(thread, place);
        length = long_distances_.of(thread, place);
      }
      distances_.of(thread, place) = distance;
      lengths_.of(thread, place) = std::min(length, int{max_match}) - min_match;
      if (length >= min_match) matches |= 1U << place;
    }
    return matches;
  }

  HEADRACE_HD int length_at(int thread, int place) {
    return lengths_.of(thread, place) + min_match;
  }

  HEADRACE_HD int list_tokens(Threads& team, const Byte* data, int count, Places& matches) {
    Places literals;
    typename Threads::template Local<int> before;
    const int total = team.scan(before, [&](int thread) {
      const int begin = thread * stretch;
      literals[thread] =
          places_below(count - begin) & ~places_below(chain_.entries[thread] - begin);
      Word taken = 0;
      while (const Word ahead = literals[thread] & matches[thread]) {
        const int place = lowest_bit(ahead);
        taken |= 1U << place;
        literals[thread] &= places_below(place) | ~places_below(place + length_at(thread, place));
      }
      matches[thread] = taken;
      return count_ones(literals[thread]) + 2 * count_ones(taken);
    });
    team.each([&](int thread) {
      list_stretch(thread, data, literals[thread], matches[thread], tokens_ + before[thread]);
    });
    return total;
  }

  HEADRACE_HD void list_stretch(int thread, const Byte* data, Word literals, Word matches,
                                Token* tokens) {
    for (Word left = matches; left != 0; left &= left - 1) {
      const int place = lowest_bit(left);
      const int earlier =
          count_ones(low_bits(literals, place)) + 2 * count_ones(low_bits(matches, place));
      Token* pair = tokens + earlier;
      pair[0] = Token::of_length(length_at(thread, place));
      pair[1] = Token::of_distance(distances_.of(thread, place));
    }
    if (literals == 0) return;
    const auto bytes = load<Vector>(data + static_cast<std::ptrdiff_t>(thread) * stretch);
    HEADRACE_UNROLL
    for (int place = 0; place < stretch; ++place) {
      if ((literals >> place & 1) != 0) *tokens++ = {static_cast<std::uint16_t>(bytes.byte(place))};
      if ((matches >> place & 1) != 0) tokens += 2;
    }
  }

  Word short_table_[table_size];
  Word long_table_[table_size];
  ByPosition<std::uint16_t> distances_;  ///< The short candidates, and then the chosen matches.
  ByPosition<Byte> lengths_;
  /// These are used one after the other.
  union {
    Word sample_[256];
    /// The long candidates, and then each chosen match's whole length, which a byte cannot hold.
    ByPosition<std::uint16_t> long_distances_;
    TokenChain<Threads> chain_;
    Token tokens_[window + 1];
  };
};

}  // namespace headrace::device_codecs::deflate
