#pragma once

#include <lamina/abi.h>

#include <exception>
#include <string>

namespace lamina {

template <auto Method> struct Callback;

template <class Object, class... Arguments, void (Object::*Method)(Arguments...)> struct Callback<Method> {
  static LaminaStatus call(void* object, Arguments... arguments) noexcept {
    try {
      (static_cast<Object*>(object)->*Method)(arguments...);
      return nullptr;
    } catch (const std::exception& error) {
      thread_local std::string message;
      message = error.what();
      return message.c_str();
    }
  }
};

/// A method as a C function that plugins can call: the context is the object, and an exception becomes the status.
template <auto Method> constexpr auto callback = Callback<Method>::call;

}  // namespace lamina
