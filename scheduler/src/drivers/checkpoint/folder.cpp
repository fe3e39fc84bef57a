#include "folder.hpp"

#include <algorithm>
#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

namespace headrace::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* lock_name = "journal.lock";
constexpr const char* record_name = "journal.json";
constexpr const char* next_name = "journal.next";

/// A pass that has done every other chunk takes 2 MiB.
constexpr std::int64_t max_record_bytes = 64 * MiB;

bool is_ours(const std::string& name) {
  const auto is_numbered = [&](std::string_view prefix) {
    return name.starts_with(prefix) &&
           name.find_first_not_of("0123456789-", prefix.size()) == std::string::npos;
  };
  return name == lock_name || name == record_name || name == next_name || is_numbered("sink-") ||
         is_numbered("state-");
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

JournalFolder::JournalFolder(const fs::path& path) : path_(fs::absolute(path)) {
  // It holds the job's results, whose destination may be private.
  if (fs::create_directory(path_))
    fs::permissions(path_, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove);
  for (const fs::path& entry : entries_of(path_)) {
    // That is where NFS keeps a file that was removed while it was open.
    if (!is_ours(entry.filename()) && !entry.filename().string().starts_with(".nfs"))
      throw JournalError(
          fmt::format("it holds {}, which is no part of a journal", entry.filename().string()));
  }
  lock_ = Descriptor(path_ / lock_name, O_RDWR | O_CREAT);
  // Where files cannot be locked, jobs go ahead without. One that is just ending unlinks the lock.
  if ((flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      lock_.status().st_nlink == 0) {
    throw JournalError("another job is using it");
  }
  sync_folder(path_ / "..");
}

JournalFolder::~JournalFolder() {
  std::error_code failed;
  if (fs::exists(path_ / record_name, failed) || failed) return;
  for (fs::directory_iterator entry(path_, failed); entry != end(entry); entry.increment(failed)) {
    const std::string name = entry->path().filename();
    if (is_ours(name) && name != lock_name) fs::remove_all(*entry, failed);
  }
  fs::remove(path_ / lock_name, failed);
  // A network file system keeps an open file under another name.
  lock_ = Descriptor();
  fs::remove(path_, failed);
}

fs::path JournalFolder::of_sink(std::size_t sink) const {
  return path_ / fmt::format("sink-{}", sink);
}

fs::path JournalFolder::of_state(std::size_t iteration, std::int64_t steps, int field) const {
  return path_ /
         fmt::format("state-{}-{}{}", iteration, steps, field > 0 ? fmt::format("-{}", field) : "");
}

std::vector<std::string> JournalFolder::sinks_files() const {
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
    std::string name = entry.path().lexically_relative(path_);
    if (!name.starts_with("sink-")) continue;
    if (entry.is_directory()) sync_folder(entry);
    files.push_back(std::move(name));
  }
  return files;
}

bool JournalFolder::bears_out(const Record& record) const {
  for (std::size_t i = 0; i < record.iterations.size(); ++i) {
    const std::int64_t saved = record.iterations[i].saved;
    if (saved > 0 && !fs::exists(of_state(i, saved))) return false;
  }
  return !record.results || std::ranges::all_of(record.results->files, [&](const auto& file) {
    return fs::exists(path_ / file);
  });
}

std::optional<Record> JournalFolder::load() const {
  if (!fs::exists(path_ / record_name)) return std::nullopt;
  const Descriptor file = open_regular_file(path_ / record_name);
  std::string text(std::min<std::int64_t>(file.status().st_size, max_record_bytes), '\0');
  file.read(0, std::as_writable_bytes(std::span(text)));
  return parse_record(text);
}

void JournalFolder::save(const Record& record) const {
  const std::string text = to_text(record);
  const Descriptor next(path_ / next_name, O_WRONLY | O_CREAT | O_TRUNC);
  next.write(0, std::as_bytes(std::span(text)));
  next.sync();
  // The names that it rests on must last before it does.
  sync_folder(path_);
  fs::rename(path_ / next_name, path_ / record_name);
  sync_folder(path_);
}

void JournalFolder::tidy(const Record& record) const {
  std::set<fs::path> needed{path_ / lock_name, path_ / record_name};
  for (std::size_t i = 0; i < record.iterations.size(); ++i) {
    for (int field = 0; fs::exists(of_state(i, record.iterations[i].saved, field)); ++field)
      needed.insert(of_state(i, record.iterations[i].saved, field));
  }
  for (std::size_t i = 0; record.results && i < record.results->checkpoints.size(); ++i)
    needed.insert(of_sink(i));
  for (const fs::path& entry : entries_of(path_)) {
    if (!needed.contains(entry) && is_ours(entry.filename())) fs::remove_all(entry);
  }
}

void JournalFolder::drop_record() const { fs::remove(path_ / record_name); }

}  // namespace headrace::detail
