#include "tests/support/http_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "plugin/text.h"

namespace tinyrt::test {

HttpServer::HttpServer(std::map<std::string, std::string> responses)
    : responses_(std::move(responses)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(listener_, generic, size) != 0 || listen(listener_, 4) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on the loopback interface");
  }
  url_ = Cat("http://127.0.0.1:", ntohs(address.sin_port));
  thread_ = std::thread([this] { Serve(); });
}

HttpServer::~HttpServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::string HttpServer::Ok(const std::string& body) {
  return Cat("HTTP/1.0 200 OK\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
}

void HttpServer::Serve() {
  for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
       close(client)) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && read(client, &byte, 1) == 1;)
      request += byte;
    ++requests_;
    const size_t start = request.find(' ') + 1;
    const auto found = responses_.find(request.substr(start, request.find(' ', start) - start));
    const std::string response =
        found != responses_.end() ? found->second : "HTTP/1.0 404 Not Found\r\n\r\n";
    send(client, response.data(), response.size(), MSG_NOSIGNAL);
  }
}

}  // namespace tinyrt::test
