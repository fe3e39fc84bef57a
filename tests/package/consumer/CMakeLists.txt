# A user's project. With CHECKOUT it fetches Headrace from that git repository.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX ${MORE_LANGUAGES})

if(CHECKOUT)
  include(FetchContent)
  FetchContent_Declare(headrace GIT_REPOSITORY ${CHECKOUT} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(headrace)
else()
  find_package(headrace 0.1 REQUIRED)
endif()

foreach(source ${SOURCES})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE headrace::headrace)
endforeach()
