#pragma once

#include <cstdint>
#include <stop_token>

#include <headrace/detail/file/descriptor.hpp>

// Operations on the blocks that a file takes on its disk. Failures are thrown as IoError.
namespace headrace::io {

/// Fills an empty file with another's contents, as a reflink where the file system has them.
/// @throws Cancelled too.
void copy_with_holes(detail::DescriptorView from, detail::DescriptorView to,
                     const std::stop_token& stop);

/// Makes a range read as zeros, and frees its blocks where the file system can.
void erase(detail::DescriptorView file, std::int64_t offset, std::int64_t bytes);

/// Lengthens a file to at least this size, so that writes up to there find room.
void reserve_up_to(detail::DescriptorView file, std::int64_t size);

/// How much a file of this size may reserve that it might never need. It is a small part of the
/// disk's free room, which other outputs and scratch files may need, and stays within RLIMIT_FSIZE.
std::int64_t room_to_spare(detail::DescriptorView file, std::int64_t size);

void resize(detail::DescriptorView file, std::int64_t size);

}  // namespace headrace::io
