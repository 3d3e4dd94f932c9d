#include "ranks/group.h"

#include "ranks/wire.h"

namespace lamina {

void RankGroup::share_from_leader(std::string& bytes) const {
  if (ranks != nullptr) ranks->broadcast(bytes);
}

void RankGroup::share_from_leader(Value& value) const {
  if (ranks == nullptr) return;
  std::string bytes = packed(value);
  ranks->broadcast(bytes);
  value = unpacked<Value>(bytes);
}

}  // namespace lamina
