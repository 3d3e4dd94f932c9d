#include "sweep/remote.h"

#include <chrono>
#include <thread>
#include <utility>

#include "base/parallel.h"
#include "ranks/wire.h"

namespace lamina {

void transfer(Wire& wire, TrialState& state) {
  TrialProgress& progress = state.progress;
  wire(progress.status, progress.steps, progress.best_epoch, progress.loss_sum, progress.history, state.slots);
}

void transfer(Wire& wire, GroupUpdate::Item& item) {
  FitRecord& record = item.record;
  wire(item.index, item.live, item.state, record.status, record.epochs, record.best_epoch, record.steps, record.metrics,
       record.error);
}

namespace {

constexpr Ranks::Channel channel = Ranks::Channel::sweep;

struct Order {
  enum class Kind : std::uint8_t { train, stop, dismiss };
  Kind kind = Kind::train;
  Assignment assignment = {};
};

void transfer(Wire& wire, Order& order) {
  Assignment& part = order.assignment;
  wire(order.kind, part.rung, part.groups, part.points, part.states);
}

/// Every kind of reply except `update` ends an assignment.
struct Reply {
  enum class Kind : std::uint8_t { update, done, wrong_input, failed };
  Kind kind = Kind::update;
  std::string error = {};
  GroupUpdate update = {};
};

void transfer(Wire& wire, Reply& reply) {
  GroupUpdate& update = reply.update;
  wire(reply.kind, reply.error, update.kind, update.fits, update.seconds, update.work.groups, update.work.timed_fits,
       update.work.timing, update.work.path);
}

class Server {
 public:
  Server(Study& study, Device& device, Ranks& ranks)
      : study_(study),
        ranks_(ranks),
        trainer_(device, study.settings(),
                 {[this](std::int64_t fit) { return take_state(fit); },
                  [this](GroupUpdate update) { post(std::move(update)); }}) {}

  void run() {
    for (;;) {
      std::optional<Order> order = next_order();
      if (!order) std::this_thread::sleep_for(std::chrono::duration<double>(poll_seconds));
      if (order && order->kind == Order::Kind::dismiss) return;
      if (order && order->kind == Order::Kind::train) carry_out(std::move(order->assignment));
    }
  }

 private:
  std::optional<Order> next_order() {
    const std::optional<Ranks::Message> message = ranks_.receive(channel);
    return message ? std::optional(unpacked<Order>(message->bytes)) : std::nullopt;
  }

  void carry_out(Assignment assignment) {
    states_ = std::move(assignment.states);
    std::vector<Group> groups;
    trainer_.guard([&] { groups = prepare(assignment); });
    trainer_.start(std::move(groups), assignment.rung);
    for (bool has_ended = false; !has_ended;) {
      has_ended = trainer_.wait_for(poll_seconds);
      trainer_.guard([&] { send_updates(); });
      // Only an order to stop can come now.
      if (next_order()) trainer_.stop();
    }
    ranks_.send(channel, 0, packed(last_reply()));
  }

  std::vector<Group> prepare(const Assignment& assignment) {
    const std::vector<std::pair<std::int64_t, Coordinates>> points(assignment.points.begin(), assignment.points.end());
    trials_.assign(points.size(), {});
    parallel_for(std::ssize(points),
                 [&](std::int64_t i) { trials_[i] = study_.prepare(points[i].first, points[i].second); });
    study_.drop_unused_data();
    std::map<std::int64_t, const PlannedFit*> fits;
    for (const std::vector<PlannedFit>& trial : trials_) {
      for (const PlannedFit& fit : trial) fits[fit.index] = &fit;
    }
    std::vector<Group> groups;
    for (const std::vector<std::int64_t>& indices : assignment.groups) {
      Group& group = groups.emplace_back();
      for (const std::int64_t index : indices) group.push_back(fits.at(index));
    }
    return groups;
  }

  std::shared_ptr<const TrialState> take_state(std::int64_t fit) {
    const std::lock_guard lock(mutex_);
    return std::move(states_[fit]);
  }

  void post(GroupUpdate update) {
    const std::lock_guard lock(mutex_);
    // Where rank 0 takes them in more slowly than they come, only a group's latest state is worth sending.
    std::erase_if(outbox_, [&](const GroupUpdate& older) {
      const bool is_stale = older.kind == update.kind && older.fits.front().index == update.fits.front().index;
      if (is_stale) update.seconds += older.seconds;
      return is_stale;
    });
    outbox_.push_back(std::move(update));
  }

  void send_updates() {
    std::unique_lock lock(mutex_);
    std::vector<GroupUpdate> waiting = std::exchange(outbox_, {});
    lock.unlock();
    for (GroupUpdate& update : waiting) ranks_.send(channel, 0, packed(Reply{.update = std::move(update)}));
  }

  Reply last_reply() const {
    try {
      trainer_.rethrow_failure();
      return {Reply::Kind::done};
    } catch (const std::exception& error) {
      return {dynamic_cast<const InputError*>(&error) != nullptr ? Reply::Kind::wrong_input : Reply::Kind::failed,
              message_of(error)};
    }
  }

  Study& study_;
  Ranks& ranks_;
  /// The fits of the present assignment's trials.
  std::vector<std::vector<PlannedFit>> trials_;
  std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<const TrialState>> states_;
  std::vector<GroupUpdate> outbox_;
  GroupTrainer trainer_;
};

}  // namespace

void RemoteTrainers::assign(int rank, Assignment assignment) {
  ranks_->send(channel, rank, packed(Order{.assignment = std::move(assignment)}));
  busy_.insert(rank);
}

void RemoteTrainers::collect(const std::function<void(GroupUpdate)>& report) {
  // The bound leaves the caller time to look at other things, however fast the updates come.
  for (int taken = 0; are_busy() && taken < 16 * count(); ++taken) {
    const std::optional<Ranks::Message> message = ranks_->receive(channel);
    if (!message) return;
    auto reply = unpacked<Reply>(message->bytes);
    if (reply.kind == Reply::Kind::update) {
      report(std::move(reply.update));
      continue;
    }
    busy_.erase(message->from);
    const std::string error = ranks_->said_by(message->from, reply.error);
    if (reply.kind == Reply::Kind::wrong_input) throw InputError(error);
    if (reply.kind == Reply::Kind::failed) throw RunError(error);
  }
}

void RemoteTrainers::stop() {
  if (std::exchange(stopping_, true)) return;
  for (const int rank : busy_) ranks_->send(channel, rank, packed(Order{Order::Kind::stop}));
}

void RemoteTrainers::dismiss() {
  for (int rank = 1; rank < count(); ++rank) ranks_->send(channel, rank, packed(Order{Order::Kind::dismiss}));
}

void serve_sweep(Study& study, Device& device, Ranks& ranks) { Server(study, device, ranks).run(); }

}  // namespace lamina
