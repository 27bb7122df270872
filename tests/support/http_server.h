// A web server on the loopback interface, for as long as it lives.
#ifndef TINYRT_TESTS_SUPPORT_HTTP_SERVER_H_
#define TINYRT_TESTS_SUPPORT_HTTP_SERVER_H_

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "tests/support/helpers.h"

namespace tinyrt::test {

class HttpServer {
 public:
  // Whole responses, headers included, by path. Any other path gets a 404. A request for the bytes
  // from 100 on gets the one under "/path 100", if there is one.
  explicit HttpServer(std::map<std::string, std::string> responses);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  static std::string Ok(const std::string& body);

  const std::string& url() const { return url_; }
  int requests() const { return requests_; }

 private:
  void Serve();

  ScopedEnv no_proxy_{"no_proxy", "*"};
  std::map<std::string, std::string> responses_;
  intptr_t listener_;
  std::string url_;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_SUPPORT_HTTP_SERVER_H_
