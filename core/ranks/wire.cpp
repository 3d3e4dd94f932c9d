#include "ranks/wire.h"

#include "base/value.h"

namespace lamina {

void transfer(Wire& wire, Location& place) { wire(place.file, place.line, place.column); }

void transfer(Wire& wire, Value::Entry& entry) { wire(entry.key, entry.value, entry.key_location); }

void Wire::pass(Value& value) {
  Value::Kind kind = value.kind();
  Location place = value.location;
  (*this)(kind, place);
  const auto pass_as = [&]<class T>(T (Value::*get)() const, auto make) {
    std::remove_cvref_t<T> content{};
    if (!reads_) content = (value.*get)();
    pass(content);
    if (reads_) value = make(std::move(content));
  };
  const auto scalar = [](auto content) { return Value(std::move(content)); };
  if (kind == Value::Kind::boolean) pass_as(&Value::boolean, scalar);
  if (kind == Value::Kind::integer) pass_as(&Value::integer, scalar);
  if (kind == Value::Kind::real) pass_as(&Value::number, scalar);
  if (kind == Value::Kind::text) pass_as(&Value::text, scalar);
  if (kind == Value::Kind::list) pass_as(&Value::items, [](auto items) { return Value::list(std::move(items)); });
  if (kind == Value::Kind::map) pass_as(&Value::entries, [](auto entries) { return Value::map(std::move(entries)); });
  if (kind == Value::Kind::packed) {
    Value content = value.unpacked();
    pass(content);
    if (reads_) value = content.packed();
  }
  if (reads_) value.location = place;
}

}  // namespace lamina
