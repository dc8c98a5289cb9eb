#pragma once

// Where an event is raised (Scope), and one running handler (Frame). This context is always
// passed along, never kept in a thread, so parallel work cannot see another's.
//
// Use all of it on the bus's thread or strand. A scope keeps alive its bus and the frames that it
// is under, and a frame its scope and its handler. What an accessor refers to lives as long as the
// object that gave it. A frame must be owned by a shared_ptr, and must outlive its Pause.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "modrail/base/clock.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail::kernel {

class Bus;
struct CallState;
struct Route;

class Scope {
 public:
  // A dispatch of the bus's own. `key` names the station's instance; `depth` is inherited from
  // whatever started this bus.
  Scope(std::shared_ptr<Bus> bus, std::string key, int depth = 0);

  Bus& bus() const { return *bus_; }
  // Names this place whatever the scheduling: the station, then each handler and its ordinal.
  const std::string& key() const { return key_; }
  // The mod whose host call this is under, or kEngine.
  std::string_view origin() const;
  Tier origin_tier() const;
  // Where the pieces of the present event's answer go, or null if no handler above takes them.
  Outlet* outlet() const;
  // What the calls of `next` above have asked for in this dispatch, or null.
  const Route* route() const { return route_.get(); }
  Scope Along(std::shared_ptr<const Route> route) const;
  // What the events here are about, such as a call's id; empty if nothing was named.
  const std::string& subject() const { return subject_; }
  int depth() const { return depth_; }

  // Whether a frame of `handler` is among those that this is under.
  bool IsUnder(const Handler& handler) const { return caller_ && HasCaller(handler); }
  // What the frame that this is directly under has chosen for the handlers of `mod`, or null.
  const OwnHearing* OwnHearingOf(const std::string& mod) const {
    return caller_ ? HearingOfCaller(mod) : nullptr;
  }
  // The same frames, with `suffix` added to the key.
  Scope Extended(std::string_view suffix) const;
  Scope About(std::string subject) const;
  // The same place, where events go only to the handlers that `takes`. Their host calls go to all.
  Scope Among(bool (*takes)(const Handler&)) const;
  bool Takes(const Handler& handler) const { return takes_ == nullptr || takes_(handler); }
  // Why nothing may be raised here, if so: the depth, a settled call or a closed bus. The first
  // two are reported as the engine's failure on `event`, a settled call only once.
  std::optional<std::string> Refusal(std::string_view event) const;

 private:
  friend class Call;
  friend class Frame;

  bool HasCaller(const Handler& handler) const;
  const OwnHearing* HearingOfCaller(const std::string& mod) const;

  std::shared_ptr<Bus> bus_;
  std::shared_ptr<const Frame> caller_;
  std::shared_ptr<CallState> call_;
  std::shared_ptr<const Route> route_;
  bool (*takes_)(const Handler&) = nullptr;
  std::string key_;
  std::string subject_;
  int depth_;
};

// An extension call. It is live until this object is destroyed, and has settled from then on.
class Call {
 public:
  Call(Scope scope, std::string id);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const Scope& scope() const { return scope_; }

 private:
  Scope scope_;
};

class Frame : public std::enable_shared_from_this<Frame> {
 public:
  // Stops the frame's clock while it lives.
  class Pause {
   public:
    explicit Pause(Frame& frame) : frame_(frame) { frame_.StopClock(); }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { frame_.StartClock(); }

   private:
    Frame& frame_;
  };

  // `label` tells this frame from the others under `scope`.
  Frame(Scope scope, std::shared_ptr<const Handler> handler, std::string label);

  const Scope& scope() const { return scope_; }
  const Handler& handler() const { return *handler_; }
  const std::shared_ptr<const Handler>& shared_handler() const { return handler_; }
  std::string key() const { return scope_.key() + "/" + label_; }

  // The scope of this frame's next host call. Throws a cancellation once revoked.
  Scope Enter();
  // Gives up on the handler, which may go on running but can no longer act.
  void Revoke() { revoked_ = true; }
  // For what is raised under its host calls from now on.
  void ChooseOwnHearing(OwnHearing hearing) { own_hearing_ = std::move(hearing); }
  const OwnHearing& own_hearing() const { return own_hearing_; }
  // The time spent outside `next` and host calls.
  Duration OwnTime() const;
  // These come in pairs, which may overlap.
  void StopClock();
  void StartClock();

 protected:
  const std::string& label() const { return label_; }
  // From its handler's start to its end, or until it is given up on.
  void SetLive(bool live);

 private:
  Scope scope_;
  std::shared_ptr<const Handler> handler_;
  std::string label_;
  OwnHearing own_hearing_;
  Duration spent_{};
  Duration running_since_;
  bool live_ = false;
  int pauses_ = 0;
  int host_calls_ = 0;
  bool revoked_ = false;
};

}  // namespace modrail::kernel
