#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <headrace/flat_files.hpp>
#include <headrace/job.hpp>
#include <headrace/metadata.hpp>
#include <headrace/scaling.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::cli {

inline bool holds_fractions(DType dtype) {
  return dispatch(dtype, []<class T>(T) { return !std::is_integral_v<T>; });
}

/// What a command line asks for. Nothing has been opened yet.
struct Request {
  /// Prints a result, as JSON or not, once its job has run.
  using Printer = std::function<void(bool json)>;

  using Step = std::function<AnyArray(const AnyArray& input, const Request& whole)>;

  /// A small result, once its job has run.
  struct Printed {
    std::string text;
    std::string json;
  };

  struct Study {
    int repeat = ScalingOptions{}.repeat;
    bool weak = false;
    std::optional<std::string> plot;
  };

  /// A command that runs no job sets this.
  std::function<void(const Request&)> command;
  /// This is set if the job is to be run on more and more devices.
  std::optional<Study> study;

  std::function<AnyArray(const Request&)> origin;
  bool streams = false;  ///< Whether the source is standard input, which `origin` cannot open.
  std::string last_step;
  std::vector<Step> steps;
  bool computes = false;  ///< Whether a step does more than move values.
  /// The number of the last step that gives the values a scale of its own, as `calc` does.
  std::size_t last_scaling_step = 0;
  /// A step that ends the job with a result instead of an array sets this.
  std::function<Printer(Job&, const AnyArray&, const Request& whole)> ending;
  bool ending_takes_destination = false;
  /// A step that ends the job with a table sets this instead.
  std::function<AnyList(const AnyArray&, const Request& whole)> table;

  /// The sources that steps name, by location. A stream's job is built twice, and opens them once.
  mutable std::map<std::string, std::shared_ptr<const Source>> companions;
  /// It opens its destination once too, since that may have been taken by the end of the stream.
  mutable std::shared_ptr<Sink> opened_destination;
  /// Both builds of a stream's job print this one result.
  mutable std::shared_ptr<Printed> printed;
  /// The name of the job's source, once that is open.
  mutable std::optional<std::string> source_name;
  /// Whether it is a series whose attributes cannot say how all of its files are packed.
  mutable bool is_packed_in_parts = false;

  /// The locations of the job's source, and of all that its steps name.
  std::vector<std::string> locations;
  std::vector<std::string> companion_locations;
  /// The members of a table that several of those name, which come from one read.
  mutable std::optional<std::map<std::string, AnyArray>> shared_members;

  std::optional<RawFormat> raw;
  std::optional<std::int64_t> raw_offset;
  std::optional<std::int64_t> raw_gap;
  bool stack = false;
  std::vector<long double> invalid;
  /// How the sources that `invalid` applies to store their values, by name, once they are open.
  mutable std::map<std::string, std::pair<DType, Packing>> stored_as;
  bool no_decode = false;
  bool by_position = false;

  std::optional<std::string> destination;
  std::optional<DType> dtype;
  bool saturate = false;
  /// Each has the name of an attribute, and its text. An empty text drops it.
  std::vector<std::pair<std::string, std::string>> attributes;
  SinkOptions sink;

  RuntimeOptions runtime;
  std::optional<Shape> chunk_shape;
  std::optional<std::string> report;
  std::optional<std::string> trace;
  bool resume = false;
  std::optional<double> checkpoint_seconds;
  bool plan = false;
  bool json = false;
  bool quiet = false;
  bool alone = false;

  /// Whether only the conversion to `dtype`, with which `steps` ends, comes after a step.
  [[nodiscard]] bool is_last(std::size_t step) const { return step + 2 == steps.size(); }

  /// Returns an array with the attributes that `--attr` sets.
  [[nodiscard]] AnyArray with_attributes(const AnyArray& array) const {
    Metadata metadata = array.metadata();
    try {
      for (const auto& [name, text] : attributes) metadata.set_attribute(name, text, array.dtype());
    } catch (Error& error) {
      error.locate("--attr");
      throw;
    }
    return array.with_metadata(metadata);
  }

  /// Returns the number that `--attr` gives an attribute, if `--dtype` asks for integers. Any other
  /// text is refused when the attribute is set.
  [[nodiscard]] std::optional<long double> packing_attribute(std::string_view wanted) const {
    std::optional<long double> number;
    for (const auto& [name, text] : attributes) {
      if (name == wanted) number = toolkit::to_number(toolkit::trim(text));
    }
    return dtype && !holds_fractions(*dtype) ? number : std::nullopt;
  }

  /// Whether the last step must leave the conversion to `--dtype` until its result is packed.
  [[nodiscard]] bool packs() const {
    return packing_attribute("scale_factor") || packing_attribute("add_offset") ||
           packing_attribute("_FillValue");
  }

  /// Only one rank prints, and saves reports.
  [[nodiscard]] bool speaks() const { return runtime.cluster.rank() == 0; }
};

}  // namespace headrace::cli
