<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="io.sbx.Manager1">
    <method name="Start">
      <arg name="project" type="s" direction="in"/>
      <arg name="command" type="as" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="id" type="s" direction="out"/>
    </method>
    <method name="Stop">
      <arg name="id" type="s" direction="in"/>
    </method>
    <method name="List">
      <arg name="sandboxes" type="aa{sv}" direction="out"/>
    </method>
    <method name="Get">
      <arg name="id" type="s" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <method name="Changes">
      <arg name="id" type="s" direction="in"/>
      <arg name="json" type="s" direction="out"/>
    </method>
    <method name="Allow">
      <arg name="id" type="s" direction="in"/>
      <arg name="hosts" type="as" direction="in"/>
    </method>
    <method name="Questions">
      <arg name="questions" type="aa{sv}" direction="out"/>
    </method>
    <method name="Answer">
      <arg name="id" type="s" direction="in"/>
      <arg name="question" type="s" direction="in"/>
      <arg name="answer" type="s" direction="in"/>
    </method>
    <signal name="Started">
      <arg name="id" type="s"/>
      <arg name="project" type="s"/>
    </signal>
    <signal name="Exited">
      <arg name="id" type="s"/>
      <arg name="status" type="i"/>
      <arg name="details" type="a{sv}"/>
    </signal>
    <signal name="Asked">
      <arg name="id" type="s"/>
      <arg name="question" type="s"/>
      <arg name="details" type="a{sv}"/>
    </signal>
  </interface>
  <interface name="org.freedesktop.DBus.Introspectable">
    <method name="Introspect">
      <arg name="xml" type="s" direction="out"/>
    </method>
  </interface>
  <interface name="org.freedesktop.DBus.Peer">
    <method name="Ping"/>
  </interface>
</node>
