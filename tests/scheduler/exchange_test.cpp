#include <algorithm>
#include <atomic>

#include "support/each_device.hpp"
#include "support/meeting.hpp"
#include "support/stirring.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using Operation = TestDevice::Operation;
using enum TestDevice::PeerLink;
using testing::Each, testing::ElementsAre, testing::Field, testing::HasSubstr, testing::IsEmpty;

auto all_go(Route route) {
  return testing::AllOf(testing::Not(IsEmpty()), Each(Field(&Report::Traffic::route, route)));
}

TEST(Exchanges, GoPeerToPeerWhereThereIsALinkAndElseThroughTheHost) {
  const auto link = [](int from, int to) {
    return from / 2 == to / 2 || from == 1 ? sound : absent;
  };
  Runtime runtime = runtime_on(linked_cards(4, link));
  const Report report = StirredPlane(5).check_on(runtime);
  EXPECT_GE(report.exchanges.size(), 8);
  for (const auto& [from, to, route, bytes] : report.exchanges) {
    EXPECT_EQ(route, link(from, to) == sound ? Route::peer : Route::host) << from << " to " << to;
  }
  EXPECT_THAT(report.warnings, IsEmpty());
}

TEST(Exchanges, AvoidTheOneDirectionThatFailsThePattern) {
  for (const auto fault : {flips_a_bit, delivers_nothing}) {
    const TestDevices cards =
        linked_cards(2, [&](int from, int) { return from == 1 ? fault : sound; });
    Runtime runtime = runtime_on(cards);
    const Report report = StirredPlane(5).check_on(runtime);
    EXPECT_THAT(report.exchanges, ElementsAre(Field(&Report::Traffic::route, Route::peer),
                                              Field(&Report::Traffic::route, Route::host)));
    EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("deliver wrong bytes")));
    EXPECT_FALSE(cards[1]->has_enabled(*cards[0]));
  }
}

TEST(Exchanges, ThatMustBePeerToPeerSayWhyTheyCannot) {
  for (const auto& [link, words] :
       {std::pair{absent, "are not supported"}, std::pair{flips_a_bit, "deliver wrong bytes"}}) {
    Runtime runtime = runtime_on(linked_cards(2, all_links(link)), {.exchange = Exchange::peer});
    EXPECT_THAT([&] { StirredPlane(5).check_on(runtime); }, Throws<DeviceError>(words));
    EXPECT_THAT(values_of(std::move(runtime), array_of<int>({1, 2})), ElementsAre(1, 2));
  }
}

TEST(Exchanges, WithinOneCardAreLocalUnlessTheHostIsAskedFor) {
  const TestDevices cards = linked_cards(2, all_links(absent));
  cards[1]->share_card_of(*cards[0]);
  for (const Exchange exchange : {Exchange::automatic, Exchange::peer, Exchange::host}) {
    Runtime runtime = runtime_on(cards, {.exchange = exchange});
    EXPECT_THAT(StirredPlane(5).check_on(runtime).exchanges,
                all_go(exchange == Exchange::host ? Route::host : Route::local));
  }
}

TEST(Exchanges, CarryWhatThePlanSaysInEachStep) {
  const TestDevices cards = linked_cards(3, all_links(absent));
  for (const auto& card : cards) card->share_card_of(*cards[0]);
  Runtime runtime = runtime_on(cards);
  Job job;
  job.write(StirredPlane(1).array, std::make_shared<DenseSink<int>>());
  const std::int64_t each_step = runtime.plan(job).passes[1].exchange_bytes;
  EXPECT_EQ(each_step, sizeof(int) * 6 * 12);

  // A single chunk is never taken over. Two of its three slabs go to the others, and come back.
  const Report report = StirredPlane(7).check_on(runtime, in_chunks_of({48, 10}));
  EXPECT_EQ(report.exchange_bytes, (1 + 7) * each_step + sizeof(int) * 2 * 32 * 10);
}

/// Holds each card's interior of the first step until its borders are on their way too.
void expect_overlap(TestDevice::PeerLink link, Operation sending) {
  std::array<Meeting, 2> meetings{Meeting(2), Meeting(2)};
  std::array<std::atomic<bool>, 2> borders_computed{};
  // The first card loads the input, in a single chunk so that the other takes nothing over. Then
  // each has a launch for its borders and one for its interior.
  const std::array loads{1, 0};
  const auto hook = [&](int card, Operation operation, int number) {
    if (operation == Operation::launch && number == loads.at(card))
      borders_computed.at(card) = true;
    if ((operation == Operation::launch && number == loads.at(card) + 1) ||
        (operation == sending && borders_computed.at(card).exchange(false))) {
      meetings.at(card).attend();
    }
  };
  Runtime runtime = runtime_on(linked_cards(2, all_links(link), hook));
  const Report report = StirredPlane(2, {48, 10}, Boundary::reflect)
                            .check_on(runtime, {.chunk_shape = Shape{48, 10}, .trace = true});

  for (int card = 0; card < 2; ++card) {
    const auto spans = [&](Stage stage) {
      std::vector<Report::Span> found = report.timeline;
      std::erase_if(found, [&](const Report::Span& span) {
        return span.stage != stage || span.track != card || span.incoming;
      });
      return found;
    };
    const Report::Span borders = spans(Stage::compute).at(loads.at(card));
    const Report::Span interior = spans(Stage::compute).at(loads.at(card) + 1);
    const std::vector<Report::Span> sent = spans(Stage::exchange);
    const auto first =
        std::ranges::find_if(sent, [&](const auto& span) { return span.begin >= borders.end; });
    ASSERT_NE(first, sent.end());
    EXPECT_EQ(first->chunk, 1);
    EXPECT_LT(first->begin, interior.end);
    EXPECT_LT(interior.begin, first->end);
  }
}

TEST(Exchanges, OverlapTheInteriorPeerToPeer) { expect_overlap(sound, Operation::exchange); }
TEST(Exchanges, OverlapTheInteriorThroughTheHost) { expect_overlap(absent, Operation::download); }

TEST(Exchanges, LeaveTheCallersCurrentGpuAlone) {
  const TestDevices cards = linked_cards(2, all_links(sound));
  {
    Runtime runtime = runtime_on(cards);
    StirredPlane(3).check_on(runtime);
    runtime.persist(StirredPlane(3).array);
  }
  for (const auto& card : cards) EXPECT_FALSE(card->has_had_this_thread());
}

TEST(TestDevices, RefuseWhatGoesWrongBetweenRealCards) {
  const TestDevices cards = linked_cards(2, all_links(sound));
  const std::array memory{cards[0]->allocate(8), cards[1]->allocate(8)};
  std::array<std::byte, 8> host{};
  const auto stream = cards[0]->make_stream(detail::StreamUse::copies);
  const auto copying = [&](std::byte* to, const std::byte* from, std::int64_t bytes = 8) {
    return [&stream, to, from, box = Box::whole({bytes})] {
      stream->copy({to, DType::uint8, box}, {from, DType::uint8, box}, box)->wait();
    };
  };
  std::byte* own = memory[0].get();
  std::byte* other = memory[1].get();
  cards[1]->enable_peer(*cards[0]);
  EXPECT_THAT(copying(other, own), Throws<std::logic_error>("not enabled"));
  cards[0]->enable_peer(*cards[1]);
  EXPECT_NO_THROW(copying(other, own)());
  EXPECT_THAT(copying(own, other), Throws<std::logic_error>("stream of another card"));
  EXPECT_THAT(copying(other, host.data()), Throws<std::logic_error>("stream of another card"));
  EXPECT_THAT(copying(other, own, 9), Throws<std::logic_error>("passes its allocation"));
}

}  // namespace
}  // namespace headrace::test
