#include <ostream>

#include <fmt/format.h>

#include <headrace/checkup.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "printing/json.hpp"

namespace headrace {
namespace {

using detail::Json;

std::string text_of(double rate) { return rate > 0 ? fmt::format("{:.2f}", rate / 1e9) : "-"; }
Json json_of(double rate) { return rate > 0 ? Json(rate) : Json(); }

std::string text_of(const std::optional<Checkup::Link>& link) {
  return link ? fmt::format("PCIe {} x{}", link->generation, link->width) : "unknown";
}

Json json_of(const std::optional<Checkup::Link>& link) {
  return link ? Json{{"generation", link->generation}, {"width", link->width}} : Json();
}

void print(std::ostream& out, const Checkup::Gpu& gpu) {
  out << fmt::format("{}\n  link    {} (card: {}, slot: {}); copy engines: {}\n", gpu.name,
                     text_of(gpu.link), text_of(gpu.card_link), text_of(gpu.slot_link),
                     gpu.copy_engines)
      << fmt::format(
             "  GB/s    pageable {}, pinned {} up and {} down, zero-copy {}, two-way {} each\n",
             text_of(gpu.pageable), text_of(gpu.upload), text_of(gpu.download),
             text_of(gpu.zero_copy), text_of(gpu.two_way))
      << fmt::format("          gzip {} if it decodes that, and {} if the host does\n",
                     text_of(gpu.gzip), text_of(gpu.gzip_on_host));
}

void print_matrix(std::ostream& out, const Checkup& checkup) {
  if (!checkup.peerings.empty()) out << "copies from each GPU (a row) to each, GB/s\n";
  for (const auto& [from, to, route, corrupts, rate] : checkup.peerings) {
    const char* verdict = route == Route::peer ? ", checked" : "";
    out << fmt::format("  {:>8} {:<14}", text_of(rate),
                       to_string(route) + (corrupts ? ", CORRUPTS" : verdict));
    if (to + 1 == std::ssize(checkup.gpus)) out << '\n';
  }
  out << fmt::format("all uploading at once, GB/s: {}\n", text_of(checkup.all_uploading));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Checkup& checkup) {
  out << fmt::format("host      {}, {} available\n  GB/s    memory {}\n",
                     toolkit::counted(checkup.cores, "core"),
                     format_bytes(checkup.available_memory), text_of(checkup.memory_rate));
  for (const Checkup::Gpu& gpu : checkup.gpus) print(out, gpu);
  if (!checkup.gpus.empty()) print_matrix(out, checkup);

  const Checkup::Folder& folder = checkup.folder;
  out << fmt::format("folder    {}, {} free\n", folder.path.string(),
                     format_bytes(folder.free_bytes))
      << fmt::format("  GB/s    disk {} read and {} written, page cache {} and {}\n\n",
                     text_of(folder.disk_read), text_of(folder.disk_write),
                     text_of(folder.cached_read), text_of(folder.cached_write));
  const std::vector<std::string> findings = checkup.findings();
  for (const std::string& finding : findings) out << "* " << finding << '\n';
  return out << (findings.empty() ? "Nothing is wrong.\n" : "");
}

std::string to_json(const Checkup& checkup) {
  auto gpus = Json::array();
  for (const Checkup::Gpu& gpu : checkup.gpus) {
    gpus.push_back({{"name", gpu.name},
                    {"ordinal", gpu.ordinal},
                    {"link", json_of(gpu.link)},
                    {"card_link", json_of(gpu.card_link)},
                    {"slot_link", json_of(gpu.slot_link)},
                    {"copy_engines", gpu.copy_engines},
                    {"pageable", json_of(gpu.pageable)},
                    {"upload", json_of(gpu.upload)},
                    {"download", json_of(gpu.download)},
                    {"zero_copy", json_of(gpu.zero_copy)},
                    {"two_way", json_of(gpu.two_way)},
                    {"gzip", json_of(gpu.gzip)},
                    {"gzip_on_host", json_of(gpu.gzip_on_host)}});
  }
  auto peerings = Json::array();
  for (const auto& [from, to, route, corrupts, rate] : checkup.peerings) {
    peerings.push_back({{"from", from},
                        {"to", to},
                        {"route", to_string(route)},
                        {"corrupts", corrupts},
                        {"rate", rate}});
  }
  const Checkup::Folder& folder = checkup.folder;
  return detail::to_text({{"cores", checkup.cores},
                          {"available_memory", checkup.available_memory},
                          {"memory_rate", json_of(checkup.memory_rate)},
                          {"gpus", gpus},
                          {"peerings", peerings},
                          {"all_uploading", json_of(checkup.all_uploading)},
                          {"folder",
                           {{"path", folder.path.string()},
                            {"free_bytes", folder.free_bytes},
                            {"disk_read", json_of(folder.disk_read)},
                            {"disk_write", json_of(folder.disk_write)},
                            {"cached_read", json_of(folder.cached_read)},
                            {"cached_write", json_of(folder.cached_write)}}},
                          {"findings", checkup.findings()}});
}

}  // namespace headrace
