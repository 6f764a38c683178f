"""WeChat, through wechatbot-webhook."""
