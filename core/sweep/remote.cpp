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

void transfer(Wire& wire, GroupNews::Item& item) {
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

/// All but `news` end an assignment.
struct Reply {
  enum class Kind : std::uint8_t { news, done, wrong_input, failed };
  Kind kind = Kind::news;
  std::string error = {};
  GroupNews news = {};
};

void transfer(Wire& wire, Reply& reply) {
  GroupNews& news = reply.news;
  wire(reply.kind, reply.error, news.kind, news.fits, news.seconds, news.work.groups, news.work.timed_fits,
       news.work.timing, news.work.path);
}

class Server {
 public:
  Server(Study& study, Device& device, Ranks& ranks)
      : study_(study),
        ranks_(ranks),
        crew_(
            device, study.settings(),
            {[this](std::int64_t fit) { return take_state(fit); }, [this](GroupNews news) { post(std::move(news)); }}) {
  }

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
    crew_.guard([&] { groups = prepare(assignment); });
    crew_.start(std::move(groups), assignment.rung);
    for (bool has_ended = false; !has_ended;) {
      has_ended = crew_.wait_for(poll_seconds);
      crew_.guard([&] { send_news(); });
      // Only an order to stop can come now.
      if (next_order()) crew_.stop();
    }
    ranks_.send(channel, 0, packed(last_reply()));
  }

  std::vector<Group> prepare(const Assignment& assignment) {
    const std::vector<std::pair<std::int64_t, Coordinates>> points(assignment.points.begin(), assignment.points.end());
    trials_.assign(points.size(), {});
    parallel_for(std::ssize(points),
                 [&](std::int64_t i) { trials_[i] = study_.prepare(points[i].first, points[i].second); });
    study_.drop_unused_data();
    std::map<std::int64_t, const Fit*> fits;
    for (const std::vector<Fit>& trial : trials_) {
      for (const Fit& fit : trial) fits[fit.index] = &fit;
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

  void post(GroupNews news) {
    const std::lock_guard lock(mutex_);
    // Where rank 0 takes them in more slowly than they come, only a group's latest state is worth sending.
    std::erase_if(outbox_, [&](const GroupNews& older) {
      const bool is_stale = older.kind == news.kind && older.fits.front().index == news.fits.front().index;
      if (is_stale) news.seconds += older.seconds;
      return is_stale;
    });
    outbox_.push_back(std::move(news));
  }

  void send_news() {
    std::unique_lock lock(mutex_);
    std::vector<GroupNews> waiting = std::exchange(outbox_, {});
    lock.unlock();
    for (GroupNews& news : waiting) ranks_.send(channel, 0, packed(Reply{.news = std::move(news)}));
  }

  Reply last_reply() const {
    try {
      crew_.rethrow_failure();
      return {Reply::Kind::done};
    } catch (const std::exception& error) {
      return {dynamic_cast<const InputError*>(&error) != nullptr ? Reply::Kind::wrong_input : Reply::Kind::failed,
              message_of(error)};
    }
  }

  Study& study_;
  Ranks& ranks_;
  /// The fits of the present assignment's trials.
  std::vector<std::vector<Fit>> trials_;
  std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<const TrialState>> states_;
  std::vector<GroupNews> outbox_;
  Crew crew_;
};

}  // namespace

void RemoteCrews::assign(int rank, Assignment assignment) {
  ranks_->send(channel, rank, packed(Order{.assignment = std::move(assignment)}));
  busy_.insert(rank);
}

void RemoteCrews::collect(const std::function<void(GroupNews)>& tell) {
  // The bound leaves the caller time to look at other things, however fast the news comes.
  for (int taken = 0; are_busy() && taken < 16 * count(); ++taken) {
    const std::optional<Ranks::Message> message = ranks_->receive(channel);
    if (!message) return;
    auto reply = unpacked<Reply>(message->bytes);
    if (reply.kind == Reply::Kind::news) {
      tell(std::move(reply.news));
      continue;
    }
    busy_.erase(message->from);
    const std::string error = ranks_->said_by(message->from, reply.error);
    if (reply.kind == Reply::Kind::wrong_input) throw InputError(error);
    if (reply.kind == Reply::Kind::failed) throw RunError(error);
  }
}

void RemoteCrews::stop() {
  if (std::exchange(stopping_, true)) return;
  for (const int rank : busy_) ranks_->send(channel, rank, packed(Order{Order::Kind::stop}));
}

void RemoteCrews::dismiss() {
  for (int rank = 1; rank < count(); ++rank) ranks_->send(channel, rank, packed(Order{Order::Kind::dismiss}));
}

void serve_sweep(Study& study, Device& device, Ranks& ranks) { Server(study, device, ranks).run(); }

}  // namespace lamina
