#pragma once

#include <functional>
#include <string>

#include "axes.hpp"
#include "option.hpp"
#include "request.hpp"
#include "text.hpp"

namespace headrace::cli {

/// Adds a subcommand, which takes a SOURCE if the request has no origin yet.
CLI::App& add_step(CLI::App& app, Request& request, const std::string& name,
                   const std::string& help, const std::string& example);

/// Has a step, once it is parsed, add a computation to the request.
void on_parse(CLI::App& step, Request& request, const Request::Step& compute);

/// The same for one that needs nothing else of the request.
void computes(CLI::App& step, Request& request,
              const std::function<AnyArray(const AnyArray&)>& compute);

/// Says that a step gives the values a scale of its own, whatever an earlier `rescale` made it.
void sets_scale(CLI::App& step, Request& request);

void add_boundary_options(CLI::App& step, BoundaryChoice& boundary);

// Each adds several steps as subcommands. The one that is parsed adds itself to the request.
void add_moving_steps(CLI::App& app, Request& request);
void add_pointwise_steps(CLI::App& app, Request& request);
void add_filtering_steps(CLI::App& app, Request& request);
void add_resampling_steps(CLI::App& app, Request& request);
void add_gathering_steps(CLI::App& app, Request& request);
void add_object_steps(CLI::App& app, Request& request);
void add_ending_steps(CLI::App& app, Request& request);

}  // namespace headrace::cli
